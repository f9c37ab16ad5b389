"""The number format of the network's arithmetic in training. Weights are always float32."""

import torch


def arithmetic(precision: str, device: torch.device) -> torch.autocast:
    """A reusable context. `"auto"` is bfloat16 only in hardware, since emulating it is slow."""
    short = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=short)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
