"""The items that evaluations ask. They lie below `synth`, so that all chat data is screened for them."""
