# From the top of the source tree:
#   docker build -f examples/Dockerfile -t uroce . && docker run --rm uroce
FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN tools/install-packages build deb && make deb BUILD=/build

FROM debian:12
COPY --from=build /build/uroce_*.deb /tmp/
RUN apt-get update && apt-get install -y /tmp/uroce_*.deb && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER nobody
CMD ["/usr/share/uroce/examples/demo"]
