"""Under FSDP a parameter is a DTensor of which each process holds some rows. These hide the difference."""

from torch import Tensor


def _is_sharded(tensor: Tensor) -> bool:
    # Asking by type would import much of torch.distributed into every run.
    return hasattr(tensor, "device_mesh")


def whole(tensor: Tensor) -> Tensor:
    """Every process must call this together."""
    return tensor.full_tensor() if _is_sharded(tensor) else tensor  # type: ignore[attr-defined]


def laid_out_as(parameter: Tensor, tensor: Tensor) -> Tensor:
    """A whole tensor with as many rows as `parameter`, on its device and sharded as it is."""
    if not _is_sharded(parameter):
        return tensor.to(parameter.device)
    from torch.distributed.tensor import distribute_tensor

    mesh, placements = parameter.device_mesh, parameter.placements  # type: ignore[attr-defined]
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)
