"""Imports PyTorch and transformers as cheaply as they allow: this is most of a start."""

import gc
import os

os.environ.update(
    OMP_NUM_THREADS="1",
    MKL_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    TOKENIZERS_PARALLELISM="false",
    HF_HUB_OFFLINE="1",
    TQDM_DISABLE="1",
    # A pod's user has no name, which PyTorch would look up to choose a cache folder.
    USER="vllm",
)

gc.disable()
import transformers.models.llama.modeling_llama  # noqa: F401

gc.freeze()
gc.enable()
