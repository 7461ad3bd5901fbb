import bench_link


class SpiDev:
    def open(self, bus, device):
        assert (bus, device) == (0, 1)
        bench_link.transfer(b"s")

    def xfer2(self, values):
        return list(bench_link.transfer(b"s", bytes(value & 0xFF for value in values)))
