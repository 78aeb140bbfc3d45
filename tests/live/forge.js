// A git host, an npm registry and a Python index for the current folder, over HTTP/2 and HTTP/1.1 behind TLS on 8443.
// It prints each request as a JSON array of its method, path, status and body size.
const {spawnSync} = require("child_process"), fs = require("fs"), http2 = require("http2");

const packages = new Map();

function git(request, url, body) {
    const output = spawnSync("git", ["http-backend"], {input: body, maxBuffer: Infinity, env: {
        PATH: process.env.PATH, GIT_PROJECT_ROOT: "www", GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "test",
        REQUEST_METHOD: request.method, PATH_INFO: url.pathname, QUERY_STRING: url.search.slice(1),
        CONTENT_TYPE: request.headers["content-type"], HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
        GIT_PROTOCOL: request.headers["git-protocol"]}}).stdout;
    const end = output.indexOf("\r\n\r\n");
    const {Status = "200", ...fields} =
        Object.fromEntries(output.toString("latin1", 0, end).split("\r\n").map(line => line.split(": ")));
    return [parseInt(Status), fields, output.subarray(end + 4)];
}

function publish(url, body) {
    const {_attachments, ...description} = JSON.parse(body);
    for (const {dist} of Object.values(description.versions)) {
        dist.tarball = dist.tarball.replace("http:", "https:");
        packages.set(new URL(dist.tarball).pathname, Buffer.from(Object.values(_attachments)[0].data, "base64"));
    }
    packages.set(url.pathname, JSON.stringify(description));
    return [201, {}, "{}"];
}

function route(request, url, body) {
    if (url.pathname.includes(".git/"))
        return request.headers.authorization ? git(request, url, body) : [401, {"www-authenticate": "Basic"}, ""];
    if (request.method === "PUT")
        return publish(url, body);
    if (request.method === "POST")
        return [200, {}, "{}"];
    if (packages.has(url.pathname))
        return [200, {}, packages.get(url.pathname)];
    const file = "www" + url.pathname.replace(/\/$/, "/index.html");
    return fs.existsSync(file) ? [200, {"content-type": "text/html"}, fs.readFileSync(file)] : [404, {}, "{}"];
}

function answer(request, response) {
    const pieces = [], url = new URL(request.url, "https://forge");
    request.on("data", piece => pieces.push(piece)).on("end", () => {
        const body = Buffer.concat(pieces), [status, fields, reply] = route(request, url, body);
        console.log(JSON.stringify([request.method, url.pathname, status, body.length]));
        response.writeHead(status, fields).end(reply);
    });
}

const certificate = {key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem"), allowHTTP1: true};
http2.createSecureServer(certificate, answer).listen(8443);
