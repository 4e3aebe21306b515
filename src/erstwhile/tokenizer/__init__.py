"""Training a tokenizer, and turning text into token shards."""
