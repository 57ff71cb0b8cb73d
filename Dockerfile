FROM golang:1.26 AS build
WORKDIR /src
# The image's own toolchain may be older than go.mod asks for.
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /out/patchouli ./cmd/patchouli && mkdir /out/data

FROM scratch
# For webhooks and other clusters over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/patchouli /patchouli
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
VOLUME /data
# Redis clients; gRPC, HTTP and the console; other nodes.
EXPOSE 6379 7379 7380
ENTRYPOINT ["/patchouli"]
CMD ["--help"]
