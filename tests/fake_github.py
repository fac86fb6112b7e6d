"""A loopback GitHub, strict where the real one is. Commits come from a real git repository."""

import base64
import hashlib
import io
import itertools
import json
import re
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

TOKEN = "ghs_workflowTokenValue"
REPOSITORY_ID = 1000
BOT = "github-actions[bot]"
ALL_PERMISSIONS = {"actions: read", "contents: read", "contents: write", "pull-requests: write"}


def runtime_token(run_id, job):
    claims = json.dumps({"scp": f"Actions.ExampleScope Actions.Results:{run_id}:{job}"}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def days_kept(artifacts):
    ends = [artifact["created"].get("expires_at") for artifact in artifacts]
    return [end and round((datetime.fromisoformat(end) - datetime.now(UTC)) / timedelta(days=1)) for end in ends]


class FakeGitHub:
    """`faults` maps a pattern of "METHOD path" to the replies that come before the real one."""

    def __init__(self, repository, serve):
        self.repository = repository
        self.ids = itertools.count(100)
        self.permissions = set(ALL_PERMISSIONS)
        self.runs, self.pulls, self.faults, self.branches, self.objects = {}, {}, {}, {}, {}
        self.artifacts, self.comments, self.releases, self.requests = [], [], [], []
        self.blobs, self.blocks, self.media_types, self.created = {}, {}, {}, {}
        self.login, self.artifact_versions = BOT, (4, 7)
        self.url, self.storage_url = serve(self.respond), serve(self.respond_as_storage)

    def git(self, *arguments):
        done = subprocess.run(["git", "-c", "safe.directory=*", *arguments], cwd=self.repository, capture_output=True)
        return None if done.returncode else done.stdout

    def add_run(self, event, branch, sha, workflow="goldgate.yml", head_repository_id=REPOSITORY_ID):
        run = {"id": next(self.ids), "event": event, "head_branch": branch, "head_sha": sha}
        run |= {"path": f".github/workflows/{workflow}", "repository_id": REPOSITORY_ID}
        self.runs[run["id"]] = run | {"head_repository_id": head_repository_id}
        return self.runs[run["id"]]

    def add_artifact(self, name, run, data, **fields):
        number = next(self.ids)
        self.blobs[str(number)] = data
        brief = {key: value for key, value in run.items() if key not in ("event", "path")}
        artifact = {"id": number, "name": name, "expired": False, "digest": digest(data), "workflow_run": brief}
        self.artifacts.append(artifact | {"created_at": f"2027-01-01T00:00:00.{number:06}Z"} | fields)
        return self.artifacts[-1]

    def add_comment(self, body, login, pull=7):
        self.comments.append({"id": next(self.ids), "body": body, "user": {"login": login}, "pull": pull})
        return self.comments[-1]

    def named(self, kind):
        return [artifact for artifact in self.artifacts if artifact["name"].startswith(f"goldgate-{kind}-")]

    def respond(self, request):
        url = urlsplit(request.path)
        request.route, request.query = url.path, dict(parse_qsl(url.query))
        self.requests.append(line := f"{request.command} {unquote(url.path).removeprefix('/repos/o/r/')}")
        for pattern, replies in self.faults.items():
            if re.search(pattern, line) and (reply := next(replies, None)):
                return reply
        if "/twirp/github.actions.results.api.v1.ArtifactService/" in url.path:
            return self.results_service(request, url.path.rpartition("/")[2], json.loads(request.body))
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if line == "POST /graphql":
            assert "".join(json.loads(request.body)["query"].split()) == "query{viewer{login}}"
            return 200, {"data": {"viewer": {"login": self.login}}}
        if request.headers["X-GitHub-Api-Version"] != "2022-11-28":
            return 400, {"message": "Unsupported version"}
        for pattern, permission, handler in self.routes():
            if match := re.fullmatch(pattern, line):
                if permission not in self.permissions:
                    return 403, {"message": "Resource not accessible by integration"}
                reply = handler(request, *match.groups())
                return (
                    reply
                    if isinstance(reply, tuple)
                    else (404, {"message": "Not Found"})
                    if reply is None
                    else (200, reply)
                )
        return 404, {"message": "Not Found"}

    def routes(self):
        actions, read, write, pulls = "actions: read", "contents: read", "contents: write", "pull-requests: write"
        return [
            ("GET /user", "a person's token", lambda _: {"login": self.login}),
            ("GET actions/artifacts", actions, self.list_artifacts),
            (r"GET actions/runs/(\d+)/artifacts", actions, self.list_artifacts),
            (r"GET actions/artifacts/(\d+)/zip", actions, self.redirect_to_blob),
            (r"GET actions/runs/(\d+)", actions, lambda _, number: self.runs.get(int(number))),
            (r"GET compare/(.+)\.\.\.(.+)", read, self.compare),
            ("GET git/trees/(.+)", read, self.tree),
            ("GET tarball/(.+)", read, self.tarball),
            ("GET contents/(.+)", read, self.read_content),
            ("PUT contents/(.+)", write, self.write_content),
            ("GET git/ref/heads/(.+)", read, lambda _, branch: {} if branch in self.branches else None),
            ("POST git/(trees|commits|refs)", write, self.make_git_object),
            ("GET releases", read, lambda request: self.page(request, self.releases[::-1])),
            (
                "GET releases/tags/(.+)",
                read,
                lambda _, tag: next((r for r in self.releases if r["tag_name"] == tag and not r["draft"]), None),
            ),
            (r"GET releases/assets/(\d+)", read, self.read_asset),
            (r"POST releases/(\d+)/assets", write, self.add_asset),
            (
                "GET pulls",
                read,
                lambda r: self.page(r, [p for p in self.pulls.values() if p["head"]["label"] == r.query["head"]]),
            ),
            (r"GET pulls/(\d+)", read, lambda _, number: self.pulls.get(int(number))),
            (
                r"GET issues/(\d+)/comments",
                read,
                lambda r, n: self.page(r, [c for c in self.comments if c["pull"] == int(n)]),
            ),
            (r"POST issues/(\d+)/comments", pulls, self.write_comment),
            (r"PATCH issues/comments/(\d+)", pulls, self.write_comment),
        ]

    def page(self, request, items, key=None):
        size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        shown = items[size * (number - 1) : size * number]
        following = f"{self.url}{request.route}?{urlencode(request.query | {'page': number + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if size * number < len(items) else {}
        return 200, {key: shown, "total_count": len(items)} if key else shown, link

    def list_artifacts(self, request, run_id=None):
        found = [a for a in self.artifacts if request.query.get("name", a["name"]) == a["name"]]
        found = [a for a in found if not run_id or a["workflow_run"]["id"] == int(run_id)]
        # GitHub documents no order.
        return self.page(request, sorted(found, key=lambda a: digest(str(a["id"]).encode())), "artifacts")

    def redirect_to_blob(self, _, name):
        if name not in self.blobs:
            return 410, {"message": "Gone"}
        return 302, "", {"Location": f"{self.storage_url}/{name}?sig=signedUrlSecret"}

    def compare(self, _, base, head):
        if not (common := self.git("merge-base", base, head)):
            return None
        ahead, behind = (
            self.git("rev-list", "--reverse", span).decode().split() for span in (f"{base}..{head}", f"{head}..{base}")
        )
        status = "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical"
        listed = {
            "commits": [{"sha": sha} for sha in ahead[-250:]],
            "merge_base_commit": {"sha": common.decode().strip()},
        }
        moves = self.git("diff", "--name-status", "--diff-filter=R", f"{base}...{head}").decode().splitlines()
        moved = (line.split("\t")[1:] for line in moves)
        listed["files"] = [{"status": "renamed", "previous_filename": old, "filename": new} for old, new in moved]
        return {"status": status, "ahead_by": len(ahead), "behind_by": len(behind), **listed}

    def tree(self, request, commit):
        listing = self.git("ls-tree", "-z", *(["-rt"] if "recursive" in request.query else []), commit).decode()
        rows = (row.split(maxsplit=3) for row in listing.split("\0") if row)
        entries = [dict(zip(("mode", "type", "sha", "path"), row, strict=True)) for row in rows]
        return {"tree": entries, "truncated": False}

    def tarball(self, request, commit):
        self.blobs[commit] = self.git("archive", "--format=tar.gz", "--prefix=o-r-commit/", commit)
        return self.redirect_to_blob(request, commit)

    def read_content(self, request, path):
        ref = request.query["ref"]
        data = self.branches[ref].get(path) if ref in self.branches else self.git("show", f"{ref}:{path}")
        if data is not None and "raw" in request.headers["Accept"]:
            return 200, data
        return None if data is None else {"sha": digest(data), "content": base64.encodebytes(data).decode()}

    def write_content(self, request, path):
        change = json.loads(request.body)
        files = self.branches[change["branch"]]
        if change.get("sha") != (digest(files[path]) if path in files else None):
            return 409, {"message": "does not match"}
        files[path] = base64.b64decode(change["content"])
        return {}

    def make_git_object(self, request, kind):
        body, sha = json.loads(request.body), digest(request.body)
        if kind == "trees":
            self.objects[sha] = {entry["path"]: entry["content"].encode() for entry in body["tree"]}
        elif kind == "commits":
            assert body["parents"] == []
            self.objects[sha] = self.objects[body["tree"]]
        else:
            self.branches[body["ref"].removeprefix("refs/heads/")] = self.objects[body["sha"]]
        return 201, {"sha": sha}

    def add_release(self, tag):
        number = next(self.ids)
        upload_url = f"{self.url}/repos/o/r/releases/{number}/assets{{?name,label}}"
        self.releases.append({"id": number, "tag_name": tag, "draft": True, "assets": [], "upload_url": upload_url})

    def add_asset(self, request, release_id):
        self.blobs[str(number := next(self.ids))] = request.body
        release = next(release for release in self.releases if release["id"] == int(release_id))
        release["assets"].append({"id": number, "name": request.query["name"]})
        return 201, {}

    def read_asset(self, request, number):
        wants_bytes = request.headers["Accept"] == "application/octet-stream"
        return self.redirect_to_blob(request, number) if wants_bytes else {"id": int(number)}

    def write_comment(self, request, number):
        body = json.loads(request.body)["body"]
        if len(body.encode()) > 65_536:
            return 422, {"message": "Body is too long"}
        if request.command == "POST":
            return 201, self.add_comment(body, self.login, int(number))
        next(comment for comment in self.comments if comment["id"] == int(number))["body"] = body
        return {}

    def results_service(self, request, method, body):
        run_id, job = body["workflow_run_backend_id"], body["workflow_job_run_backend_id"]
        if method != "DeleteArtifact" and request.headers["Authorization"] != f"Bearer {runtime_token(run_id, job)}":
            return 401, {"msg": "bad token"}
        name = body.get("name") or body["name_filter"]
        existing = [a for a in self.artifacts if a["name"] == name and a["workflow_run"]["id"] == int(run_id)]
        key = f"{run_id}-{job}-{name}"
        if method == "CreateArtifact":
            if re.search(r'[":<>|*?\\/\r\n]', name) or body["version"] not in self.artifact_versions:
                return 400, {"msg": "invalid argument"}
            if ("mime_type" in body) != (body["version"] == 7):
                return 400, {"msg": "the media type goes with version 7"}
            if existing:
                return 409, {"msg": "an artifact with this name already exists on the workflow run"}
            self.created[key] = body
            url = f"{self.storage_url}/account/container/{key}?sig=signedUrlSecret"
            return 200, {"ok": True, "signedUploadUrl": url}
        if method == "FinalizeArtifact":
            data = self.blobs.pop(key)
            if (body["size"], body["hash"]) != (str(len(data)), digest(data)):
                return 400, {"msg": "size or hash differs"}
            created = self.created.pop(key)
            assert self.media_types.pop(key) == created.get("mime_type", "application/zip")
            artifact = self.add_artifact(name, self.runs[int(run_id)], data, job=job, created=created)
            return 200, {"ok": True, "artifact_id": str(artifact["id"])}
        if method == "ListArtifacts":
            return 200, {
                "artifacts": [{"workflowRunBackendId": run_id, "workflowJobRunBackendId": a["job"]} for a in existing]
            }
        self.artifacts = [a for a in self.artifacts if not (a in existing and a["job"] == job)]
        return 200, {"ok": True}

    def respond_as_storage(self, request):
        url = urlsplit(request.path)
        name, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        if "Authorization" in request.headers or query.get("sig") != "signedUrlSecret":
            return 403, "a token was sent on, or the signature was not"
        if request.command == "GET":
            return 200, self.blobs[name]
        if "x-ms-version" not in request.headers:
            return 400, ""
        if query["comp"] == "block":
            self.blocks[name, query["blockid"]] = request.body
        else:
            listed = re.findall("<Latest>(.*?)</Latest>", request.body.decode())
            assert len(set(map(len, listed))) == 1
            self.blobs[name] = b"".join(self.blocks.pop((name, block)) for block in listed)
            self.media_types[name] = request.headers["x-ms-blob-content-type"]
        return 201, ""
