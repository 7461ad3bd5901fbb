"""Where training runs, and in which precision."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @classmethod
    def best(cls) -> Hardware:
        if torch.cuda.is_available():
            torch.backends.cudnn.deterministic = True
            return cls(torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False))
        if torch.backends.mps.is_available():
            return cls(torch.device("mps"), False)
        # Emulated bfloat16 is several times slower than float32.
        native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
        return cls(torch.device("cpu"), native)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bfloat16' if self.bfloat16 else 'float32'}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def planes(self, images: NDArray[np.uint8]) -> Tensor:
        """N x rows x columns x 3 as a net takes it, left channels-last in memory."""
        kind = torch.bfloat16 if self.bfloat16 else torch.float32  # either holds 0 to 255 exactly
        return torch.from_numpy(images).to(self.device).to(kind).permute(0, 3, 1, 2)
