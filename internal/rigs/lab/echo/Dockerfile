FROM scratch
COPY out/echo /echo
ENTRYPOINT ["/echo"]
