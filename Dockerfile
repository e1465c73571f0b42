FROM rust:1.95-bookworm AS build
WORKDIR /hearth
COPY . .
RUN cargo build --release --locked --package hearth-operator --package hearth-installer

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /hearth/target/release/hearth-operator /hearth/target/release/hearth-installer /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["hearth-operator"]
