# Build it from the root of the repository, as docs/install.md shows.
ARG GO_IMAGE=docker.io/library/golang:1.26

# Go cross-compiles, so this stage runs on the builder's own platform and needs no emulation.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
# go.mod has the oldest versions that work, for programs that import the library. The image gets the newest.
ENV GOFLAGS=-modfile=examples/ccm/newest.mod
COPY go.mod ./
COPY examples/ccm/newest.* examples/ccm/
RUN go mod download
# This includes .git, from which Go takes the version.
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/ ./examples/ccm ./examples/preflight ./examples/sweep

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ccm /bin/openstack-cloud-controller-manager
COPY --from=build /out/preflight /out/sweep /bin/
ENV PATH=/bin
USER 1001
# No ENTRYPOINT: OCCM's and kubespray's DaemonSets name the binary as their first argument.
CMD ["/bin/openstack-cloud-controller-manager"]
