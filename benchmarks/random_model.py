"""A model folder with random weights, of a shape that the docs give figures for."""

import itertools
import string

import tokenizers
import torch

from erstwhile.model.config import configure
from erstwhile.model.folder import write_model
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.codec import SPECIAL_TOKENS, Tokenizer
from erstwhile.tokenizer.vocabulary import Vocabulary

_PISTON = {"width": 768, "heads": 8, "kv_heads": 1, "mlp_width": 2560, "tied": True, "rope_theta": 500_000}
SHAPES = {"demo": configure("qwen3", 2, 8192, 512), "141m": configure("llama", 16, 32_768, 1024, **_PISTON)}


def write_random_model(folder, shape):
    config = SHAPES[shape]
    with torch.device("meta"):
        blank = Transformer(config).state_dict()
    torch.manual_seed(0)
    weights = {
        n: 0.02 * torch.randn(w.shape) if w.ndim > 1 else torch.ones(w.shape) for n, w in blank.items()
    }
    write_model(folder, config, weights, 0, 1)
    words = (itertools.product(string.ascii_letters, repeat=length) for length in (2, 3))
    merges = (("".join(word[:-1]), word[-1]) for word in itertools.chain(*words))
    vocabulary = Vocabulary(itertools.islice(merges, config.vocab - len(Vocabulary([]))))
    ids = {token: index for index, token in enumerate(vocabulary.tokens)}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(ids, list(vocabulary.ranks)))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(list(SPECIAL_TOKENS))
    backend.save(str(folder / "tokenizer.json"))
    Tokenizer(folder).save(folder)
    return folder
