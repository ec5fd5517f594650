FROM scratch
COPY out/coredns /coredns
ENTRYPOINT ["/coredns"]
