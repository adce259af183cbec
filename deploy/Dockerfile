# From the repository's root: docker build -f deploy/Dockerfile -t scrub .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/scrub ./cmd/scrub && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/scrub /usr/local/bin/scrub
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV PATH=/usr/local/bin SCRUB_DATA_DIR=/data
EXPOSE 7400 7401 7480 7481
ENTRYPOINT ["scrub"]
