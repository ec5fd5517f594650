# From the root of the repository: docker build -f examples/ccm/Dockerfile -t regionstack-ccm .
FROM golang:1.26 AS build
WORKDIR /src
# go.mod has the oldest versions that work, for programs that import the library. The image gets the newest.
ENV GOFLAGS=-modfile=examples/ccm/newest.mod
COPY go.mod ./
COPY examples/ccm/newest.* examples/ccm/
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /ccm ./examples/ccm

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /ccm /bin/openstack-cloud-controller-manager
USER 1001
# No ENTRYPOINT: OCCM's and kubespray's DaemonSets name the binary as their first argument.
CMD ["/bin/openstack-cloud-controller-manager"]
