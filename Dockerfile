# `make image` builds the same contents without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH GOFLAGS=-trimpath
RUN flags="-s -w -X workqueue.dev/operator/internal/contract.Version=$VERSION" && \
    go build -ldflags "$flags" -o /out/manager . && \
    go build -ldflags "$flags" -o /out/workqueue-sidecar ./cmd/workqueue-sidecar

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/manager"]
