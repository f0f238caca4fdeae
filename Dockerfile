FROM python:3.11-slim-bookworm

# Debian drops old versions of a package, so a pinned one would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-nanum \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 kattn \
    && install -d -o kattn -g kattn /app /data

USER 1000
WORKDIR /app
RUN mkdir /data/models
ENV PATH=/app/venv/bin:$PATH KATTN_HOME=/data HF_HOME=/data/hub PYTHONUNBUFFERED=1

# cpu; cuda, which is pip's own build of torch for Linux; or another of PyTorch's builds, such as cu126.
ARG TORCH=cpu
RUN python3 -m venv /app/venv \
    && if [ "$TORCH" = cuda ]; then pip install --no-cache-dir torch==2.13.0; \
       else pip install --no-cache-dir uv==0.13.15 \
         && uv pip install --no-cache --python /app/venv --torch-backend "$TORCH" torch==2.13.0; fi

COPY --chown=kattn requirements.txt /app/
RUN grep -v '^-e' requirements.txt > pinned.txt && pip install --no-cache-dir -r pinned.txt

COPY --chown=kattn . /app/source
RUN pip install --no-cache-dir --no-deps /app/source

# For a closed network. A new volume starts as a copy of the image's /data.
ARG BAKE_STARTER=0
RUN if [ "$BAKE_STARTER" = 1 ]; then python -c "import kattn_core; kattn_core.load_model('starter')"; fi

VOLUME /data
EXPOSE 8501
ENV KATTN_BASE_PATH=""
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-m", "kattn_core.dashboard.health", "8501"]
CMD ["kattn", "app", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
