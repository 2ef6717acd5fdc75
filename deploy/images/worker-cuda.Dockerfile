# docker build --file deploy/images/worker-cuda.Dockerfile --tag boundwatch-worker-cuda .
# For CUDA 12, name such a BASE and set EXTRAS=cuda12.
ARG BASE=docker.io/nvidia/cuda:13.0.1-devel-ubuntu24.04
FROM $BASE
ARG EXTRAS=cuda13
RUN --mount=type=bind,target=/source \
    sh /source/deploy/images/install.sh "$EXTRAS" bubblewrap cmake g++ make ninja-build

ENV PATH=/opt/boundwatch/bin:$PATH BOUNDWATCH_HOME=/var/lib/boundwatch BOUNDWATCH_LOG_FORMAT=json
ENV BOUNDWATCH_REQUIRE_SANDBOX=1
USER 10001:10001
ENTRYPOINT ["tini", "--"]
CMD ["boundwatch", "worker"]
