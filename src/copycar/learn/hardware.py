"""Where training runs, and in which precision."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    rank: int = 0  # among the processes that torchrun started
    ranks: int = 1

    @classmethod
    def best(cls) -> Hardware:
        ranks, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        # Emulated bfloat16 is several times slower than float32.
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
            torch.backends.cudnn.deterministic = True
            device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        elif torch.backends.mps.is_available() and ranks == 1:
            device, native = "mps", False
        else:
            device = "cpu"
            native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
        if ranks > 1 and not distributed.is_initialized():
            distributed.init_process_group()
            atexit.register(distributed.destroy_process_group)
        return cls(torch.device(device), native, rank, ranks)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bfloat16' if self.bfloat16 else 'float32'}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def planes(self, images: NDArray[np.uint8]) -> Tensor:
        """N x rows x columns x 3 as a net takes it, left channels-last in memory."""
        kind = torch.bfloat16 if self.bfloat16 else torch.float32  # either holds 0 to 255 exactly
        return torch.from_numpy(images).to(self.device).to(kind).permute(0, 3, 1, 2)


@contextmanager
def one_thread() -> Iterator[None]:
    """Rounding depends on the number of threads, so this gives the same results wherever a job runs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
