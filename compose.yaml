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
    STREAMLIT_SERVER_CORS_ALLOWED_ORIGINS: ${STREAMLIT_SERVER_CORS_ALLOWED_ORIGINS:-}
    # A proxy on the host arrives from the gateway of one of Docker's networks. Other clients can't name an address.
    FORWARDED_ALLOW_IPS: >-
      ${FORWARDED_ALLOW_IPS:-172.17.0.1, 172.18.0.1, 172.19.0.1, 172.20.0.1, 172.21.0.1, 172.22.0.1, 172.23.0.1,
      172.24.0.1, 172.25.0.1, 172.26.0.1, 172.27.0.1, 172.28.0.1, 172.29.0.1, 172.30.0.1, 172.31.0.1}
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
