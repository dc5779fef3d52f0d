# From the repository's root: docker build -f deploy/Dockerfile -t kenning .
# This image has never been built. docs/deployment.md says how to run it.
FROM python:3.12-slim

RUN apt-get update \
 && apt-get install -y --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --create-home --home-dir /var/lib/kenning kenning

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[postgres]"

USER kenning
ENV KENNING_HOME=/var/lib/kenning/home HF_HOME=/var/lib/kenning/models \
    KENNING_LISTEN=0.0.0.0 KENNING_AUTH=keys KENNING_LOG_TO=stderr
VOLUME /var/lib/kenning
EXPOSE 1937
HEALTHCHECK --start-period=5m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:1937/ready')"]
CMD ["kenning", "serve"]
