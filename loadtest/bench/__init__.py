"""`make bench`: the service against its peers, under outside load tools. See docs/benchmarks.md."""
