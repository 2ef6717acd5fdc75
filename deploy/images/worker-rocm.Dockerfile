# docker build --file deploy/images/worker-rocm.Dockerfile --tag boundwatch-worker-rocm .
ARG BASE=docker.io/rocm/dev-ubuntu-24.04:6.4.1
FROM $BASE
RUN --mount=type=bind,target=/source \
    sh /source/deploy/images/install.sh "" bubblewrap cmake g++ make ninja-build

ENV PATH=/opt/boundwatch/bin:$PATH BOUNDWATCH_HOME=/var/lib/boundwatch BOUNDWATCH_LOG_FORMAT=json
ENV BOUNDWATCH_REQUIRE_SANDBOX=1 HIP_PLATFORM=amd
USER 10001:10001
ENTRYPOINT ["tini", "--"]
CMD ["boundwatch", "worker"]
