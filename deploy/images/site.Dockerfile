# docker build --file deploy/images/site.Dockerfile --tag boundwatch-site .
ARG BASE=docker.io/library/debian:12-slim
FROM $BASE
RUN --mount=type=bind,target=/source sh /source/deploy/images/install.sh "" openssh-client

ENV PATH=/opt/boundwatch/bin:$PATH BOUNDWATCH_HOME=/var/lib/boundwatch BOUNDWATCH_LOG_FORMAT=json
USER 10001:10001
VOLUME /var/lib/boundwatch
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m \
    CMD ["python3", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["tini", "--"]
CMD ["boundwatch", "serve", "--host", "0.0.0.0", "--port", "8000", "--no-worker", "--production"]
