FROM python:3.11-slim

# Figures fall back to these typefaces for trial names in other scripts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 tare \
    && install --directory --owner tare --group tare --mode 700 /data /opt/stan

COPY . /opt/source
RUN pip install --no-cache-dir --constraint /opt/source/constraints.txt /opt/source

ENV TARE_DATA=/data \
    TARE_CACHE_DIR=/opt/stan \
    TARE_HOST=0.0.0.0 \
    PYTHONUNBUFFERED=1
USER tare
WORKDIR /data
RUN ["tare", "precompile"]

VOLUME /data
EXPOSE 8000
CMD ["tare", "serve"]
