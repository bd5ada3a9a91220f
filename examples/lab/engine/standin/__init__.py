"""A stand-in for vLLM's server that runs Hugging Face transformers on a CPU."""
