import bench_link

bench_link.install()
