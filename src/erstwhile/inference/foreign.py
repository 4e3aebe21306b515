"""Any causal model of transformers. Where it lets us, our attention takes the place of its own.

It then shares prefixes and batches as our transformer does. One that does not is run as it is.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from erstwhile.errors import UserError
from erstwhile.inference.closed import ClosedNetwork, describe
from erstwhile.inference.network import Attend, Network
from erstwhile.inference.trees import plan_passes, read
from erstwhile.model.device import has_bf16

_OURS = "erstwhile"
_TRIAL = [5, 9, 2, 14, 7, 3, 11, 8]


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, **more: Any) -> Any:
    if more.get("softcap") is not None or more.get("s_aux") is not None or value.shape != key.shape:
        raise NotImplementedError
    scale = (more.get("scaling") or query.shape[-1] ** -0.5) * query.shape[-1] ** 0.5
    if abs(scale - 1) > 1e-6:
        query = query * scale
    parts = (part[0].transpose(0, 1) for part in (query, key, value))
    return more["attend"](module.layer_idx, *parts)[None].contiguous(), None


transformers.AttentionInterface.register(_OURS, _attention)


class ForeignNetwork(Network):
    def __init__(self, model: Any) -> None:
        """Raises unless the model gives the same logits this way as its own."""
        describe(self, model)
        config, self._body, self._head = model.config, model.base_model, model.get_output_embeddings()
        window = getattr(config, "sliding_window", None)
        kinds = getattr(config, "layer_types", None)
        kinds = kinds or ["sliding_attention" if window else "full_attention"] * config.num_hidden_layers
        # transformers counts the token itself in a window.
        self.windows = [{"full_attention": None, "sliding_attention": (window or 1) - 1}[k] for k in kinds]
        ids = torch.tensor([_TRIAL], device=self.device)
        expected = model(ids, use_cache=False).logits[0].float()
        plain = self._body(ids, use_cache=False).last_hidden_state[0]
        torch.testing.assert_close(self.logits(plain), expected)
        model.set_attn_implementation(_OURS)
        # As a branch of a tree, so that a model which ignores positions or mixes neighbours shows it.
        trial, shapes = [[*_TRIAL[:4], 1, 1, 1], _TRIAL], []
        [rows] = plan_passes(self, trial)
        states = read(self, trial, rows, lambda layer, keys, values: shapes.append((layer, *keys.shape[1:])))
        _, self.kv_heads, self.head_width = shapes[0]
        if shapes != [(layer, self.kv_heads, self.head_width) for layer in range(len(kinds))]:
            raise NotImplementedError
        error = (states[rows[0].paths[1].tolist()] - plain).float().norm() / plain.float().norm()
        if not error < (1e-4 if self.dtype == torch.float32 else 0.05):
            raise NotImplementedError

    def states(self, recent: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        outcome = self._body(recent.T, position_ids=positions[None], use_cache=False, attend=attend)
        states: Tensor = outcome.last_hidden_state[0]
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._head(states)
        return logits.float()


def open_foreign(folder: Path, device: torch.device) -> Network:
    transformers.logging.disable_progress_bar()
    try:
        opened: Any = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype="auto" if has_bf16(device) else torch.float32,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
        )
        model, loading = opened
        if missing := loading["missing_keys"]:
            raise ValueError(f"it lacks weights, such as {min(missing)}")
    except Exception as error:  # Each architecture raises its own.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise UserError(
            f"The model in {folder} cannot be opened: {cause}. "
            "Give a causal model that transformers runs with no code of the model's own."
        ) from None
    return adopt(model.to(device))


def adopt(model: Any) -> Network:
    model.eval().requires_grad_(False)
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                # The same function in one kernel, where transformers takes eight.
                setattr(module, name, nn.GELU("tanh"))
    closed, own_attention = ClosedNetwork(model), model.config._attn_implementation
    with closed.running():
        if model.is_backend_compatible():
            try:
                return ForeignNetwork(model)
            except Exception:  # Whatever stands in the way, its own attention is right.
                model.set_attn_implementation(own_attention)
        closed.require_causal(_TRIAL)
    return closed
