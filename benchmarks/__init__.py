"""Speed, memory and quality of arimajax beside its peers. Run `python -m benchmarks --help`."""
