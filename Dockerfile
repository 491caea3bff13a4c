# A worker's image. Run `GOOS=linux make build` first: it holds the two programs and nothing else of ours.
ARG BASE=alpine:3.22
FROM ${BASE}
COPY bin/respawn bin/respawn-guest /usr/local/bin/
# On macOS a plain `make build` makes a program that would only fail once the container starts.
RUN respawn version || { echo "bin/respawn is not for this image; run: GOOS=linux make build" >&2; exit 1; }
ENV RESPAWN_HOME=/var/lib/respawn
VOLUME /var/lib/respawn
HEALTHCHECK --interval=10s --start-period=60s CMD ["respawn", "doctor"]
ENTRYPOINT ["respawn"]
CMD ["worker"]
