"""Fine-tuning: conversations and a curriculum, on the pretraining loop."""
