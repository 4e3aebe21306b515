# For rented GPUs. PyTorch's Linux wheels carry CUDA, so the host needs only NVIDIA's driver.
FROM python:3.11-slim

# torch.compile and Triton need a compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /opt/erstwhile/
COPY src /opt/erstwhile/src
RUN pip install --no-cache-dir --constraint /opt/erstwhile/constraints.txt \
    "/opt/erstwhile[optimizers,tensorboard,wandb]"

WORKDIR /data
# Kept beside the runs, so that a restarted container does not compile again.
ENV TORCHINDUCTOR_CACHE_DIR=/data/.cache/inductor
CMD ["erstwhile", "--help"]
