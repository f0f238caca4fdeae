# Settings come from .env; see .env.example.
x-kattn: &kattn
  init: true
  restart: unless-stopped
  ports:
    - "${KATTN_BIND:-127.0.0.1}:${KATTN_PORT:-8501}:8501"
  environment:
    KATTN_PASSWORD: ${KATTN_PASSWORD:-}
    KATTN_OWNER_PASSWORD: ${KATTN_OWNER_PASSWORD:-}
    KATTN_ALLOW: ${KATTN_ALLOW:-}
    KATTN_BASE_PATH: ${KATTN_BASE_PATH:-}
    KATTN_STORAGE_GB: ${KATTN_STORAGE_GB:-}
    KATTN_MEMORY_GB: ${KATTN_MEMORY_GB:-}
    KATTN_MODELS_IN_MEMORY: ${KATTN_MODELS_IN_MEMORY:-}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes:
    - state:/data

services:
  kattn:
    <<: *kattn
    build:
      context: .
      args:
        BAKE_STARTER: ${KATTN_BAKE_STARTER:-0}

  # Start this one by name, instead of the other: they share the port and the state.
  kattn-gpu:
    <<: *kattn
    profiles: [gpu]
    build:
      context: .
      args:
        TORCH: ${KATTN_CUDA:-cuda}
        BAKE_STARTER: ${KATTN_BAKE_STARTER:-0}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  state:
