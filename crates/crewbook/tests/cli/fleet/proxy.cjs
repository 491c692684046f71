// What a hosted Temporal has in front of it: TLS, a client certificate and an API key.
const fs = require("node:fs");
const http2 = require("node:http2");

const [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map((file) => fs.readFileSync(file));
const front = http2.createSecureServer({ ca, cert, key, requestCert: true, rejectUnauthorized: true });
const temporal = http2.connect("http://127.0.0.1:7233");

front.on("stream", (stream, headers) => {
  stream.on("error", () => {});
  if (headers.authorization !== "Bearer dummy-temporal-key") {
    const unauthenticated = { "grpc-status": "16", "grpc-message": "wrong API key" };
    stream.respond({ "content-type": "application/grpc", ...unauthenticated }, { endStream: true });
    return;
  }
  const call = temporal.request({ ...headers, ":scheme": "http" });
  let trailers = {};
  call.on("error", () => stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR));
  call.on("trailers", (received) => (trailers = received));
  call.on("response", (response) => {
    if (stream.closed || stream.destroyed) return;
    const endStream = "grpc-status" in response;
    stream.respond(response, { endStream, waitForTrailers: !endStream });
    if (!endStream) call.pipe(stream);
  });
  stream.on("wantTrailers", () => stream.sendTrailers(trailers));
  stream.on("close", () => call.close(http2.constants.NGHTTP2_CANCEL));
  stream.pipe(call);
});
front.listen(7443, "127.0.0.1");
