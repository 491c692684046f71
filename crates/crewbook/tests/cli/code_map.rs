//! `brief` on code, and `index`.

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

fn first(lab: &Lab, query: &str) -> String {
    let found = lab.json(&["brief", query]);
    format!(
        "{} {} {}:{}",
        found["class"], found["verdict"], found["hits"][0]["file"], found["hits"][0]["line"]
    )
    .replace('"', "")
}

fn routes(files: &[(&str, &str)]) -> (Lab, Vec<String>) {
    let lab = Lab::empty();
    files.iter().for_each(|(path, source)| lab.write(path, source));
    let listed = lab.json(&["index", "routes"])["routes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|route| format!("{} {}", route["method"], route["path"]).replace('"', ""))
        .collect();
    (lab, listed)
}

#[test]
fn a_query_is_classified_and_no_stale_row_is_served() {
    let lab = Lab::empty();
    lab.write("pkg/a.py", "# parse_day in a comment\nfrom b import x\n");
    lab.write("pkg/use.py", "\nparse_day()\n");
    lab.write("pkg/dates.py", "class Week:\n    def parse_day(self): pass\n");
    lab.write(".gitignore", "out/\n");
    for (file, content) in [
        ("out/x.py", &b"def parse_day(): pass"[..]),
        ("b.js", &[b'x'; 5000]),
        ("c.c", b"\x7fELF\0\0\0\0\x02"),
        ("d.py", &b"x = 1\n".repeat(200_000)),
        ("e.go", b"}}} )("),
    ] {
        lab.write(file, content);
    }
    assert_eq!(
        lab.json(&["index"])["skipped"],
        json!({ "binary": 1, "huge": 1, "minified": 1, "unparsable": 1 })
    );
    assert_eq!(
        lab.crewbook(&["brief", "parse_day"]).stdout,
        "symbol · open\npkg/dates.py:2: def parse_day(self): pass\nused at pkg/use.py:2: \
         parse_day()\nnext: Open pkg/dates.py:2.\n"
    );
    for (query, wanted) in [
        ("Week.parse_day", "symbol open pkg/dates.py:2"),
        ("pkg.dates", "module open pkg/dates.py:1"),
        ("dates.py", "module open pkg/dates.py:1"),
        ("why is parse_day slow", "ambiguous open pkg/dates.py:2"),
        ("  File \"/x/pkg/use.py\", line 2, in f\nNameError: no", "error investigate pkg/use.py:2"),
        ("no_such", "symbol investigate null:null"),
    ] {
        assert_eq!(first(&lab, query), wanted);
    }
    std::fs::remove_file(lab.path("pkg/dates.py")).unwrap();
    lab.write("new.rs", "\n\nfn parse_day() {}");
    let status = lab.json(&["index", "status"]);
    assert_eq!([&status["missing"], &status["new"]], [1, 1]);
    assert_eq!(first(&lab, "parse_day"), "symbol open new.rs:3");
    lab.write("new.rs", "\nfn parse_day() {}\n");
    lab.write("crew/.cache/code-1.db", "junk");
    lab.commit();
    assert_eq!(first(&lab, "parse_day"), "symbol open new.rs:2");
    lab.write("pkg/a.py", "");
    lab.crewbook(&["brief", "Week"]).says("1 changed pkg/a.py");
}

#[test]
fn python_routes_follow_prefixes_subclasses_and_settings() {
    let main = "from fastapi import FastAPI\nfrom . import terms, users\nfrom .conf import \
                settings\napp = FastAPI()\napp.include_router(terms.router, \
                prefix=\"/network\")\nfor r in (users.router,):\n    app.include_router(r, \
                prefix=f\"{settings.API}/x\")\n";
    let (lab, listed) = routes(&[
        ("app/main.py", main),
        (
            "app/conf.py",
            "class Settings:\n    API: str = '/v1'\nsettings = Settings()\nclass \
                 Own(APIRouter):\n    def __init__(self):\n        \
                 super().__init__(prefix='/users')\nclass UserRouter(Own):\n    def \
                 __init__(self):\n        super().__init__(prefix='/users')",
        ),
        (
            "app/terms.py",
            "router = APIRouter()\n@router.get(\"/{id}/terms\")\ndef f(): \
                 pass\n@mock.patch('a.b')\ndef g(): client.get('/no')",
        ),
        (
            "app/users.py",
            "from app.conf import UserRouter\nrouter = \
                 UserRouter()\n@router.get('/{id}')\ndef f(): pass\n@router.get('/me')\ndef g(): \
                 pass",
        ),
        (
            "web/bp.py",
            "bp = Blueprint('b', __name__, url_prefix='/old')\n@bp.route('/<int:id>', \
                 methods=['PUT', 'POST'])\ndef f(id): pass",
        ),
        (
            "web/__init__.py",
            "def create():\n    from web.bp import bp as b\n    app = Flask(__name__)\n    \
                 app.register_blueprint(b, url_prefix='/blog')",
        ),
    ]);
    assert_eq!(
        listed,
        [
            "POST /blog/<int:id>",
            "PUT /blog/<int:id>",
            "GET /network/{id}/terms",
            "GET /v1/x/users/me",
            "GET /v1/x/users/{id}"
        ]
    );
    assert_eq!(
        [first(&lab, "GET /v1/x/users/42"), first(&lab, "/v1/x/users/me")],
        ["route open app/users.py:3", "route open app/users.py:5"]
    );
    lab.write("app/main.py", main.replace("/network", "/net"));
    lab.crewbook(&["index", "routes"]).says("/net/{id}/terms");
}

#[test]
fn express_routes() {
    let (_, listed) = routes(&[
        (
            "app.js",
            "const express = require('express'); const app = express();\napp.use(express.json()); \
             app.use('/users', auth, require('./routes/users'));\nimport { api } from \
             './routes/api.js';\napp.use(`/v1`, api); app.get('/', h); axios.get('/no', {}); \
             app.get('env');",
        ),
        (
            "routes/users.js",
            "const r = require('express').Router(); r.get('/:id', h); \
             r.route('/all').post(h).put(h); module.exports = r;",
        ),
        (
            "routes/api.ts",
            "import { Router } from 'express'; export const api: Router = Router(); \
             api.delete('/x', (a, b) => {});",
        ),
    ]);
    assert_eq!(
        listed,
        ["GET /", "GET /users/:id", "POST /users/all", "PUT /users/all", "DELETE /v1/x"]
    );
}

#[test]
fn go_routes() {
    let (_, listed) = routes(&[
        (
            "main.go",
            "package main\nimport (\"net/http\"\n\"x/users\")\nfunc main() \
             {\nhttp.HandleFunc(\"GET /a/{id}\", h)\nr := chi.NewRouter()\nr.Route(\"/b\", func(r \
             chi.Router) { r.With(m).Post(\"/\", h) })\nr.Mount(\"/c\", adminRouter())\ng := \
             gin.Default()\nv1 := \
             g.Group(\"/v1\")\nusers.Register(v1.Group(\"/users\"))\nclient.Get(\"/no\", x)\n}",
        ),
        (
            "admin.go",
            "package main\nimport \"net/http\"\nfunc adminRouter() http.Handler {\nr := \
             chi.NewRouter()\nr.Get(\"/x\", h)\nreturn r\n}",
        ),
        (
            "users/r.go",
            "package users\nimport \"github.com/gin-gonic/gin\"\nfunc Register(g \
             *gin.RouterGroup) { g.PUT(\"/:id\", h) }",
        ),
    ]);
    assert_eq!(listed, ["GET /a/{id}", "POST /b", "GET /c/x", "PUT /v1/users/:id"]);
}

#[test]
fn axum_routes() {
    let (_, listed) = routes(&[
        (
            "src/main.rs",
            "use crate::posts::router as posts;\nfn main() { let app = Router::new().route(\"/\", \
             get(h)).nest(\"/users\", users::router()).layer(l);\nlet app = app.nest(\"/posts\", \
             posts().with_state(s)); }",
        ),
        (
            "src/users.rs",
            "pub fn router() -> Router { Router::new().route(\"/{id}\", get(a).delete(b)) }",
        ),
        (
            "src/posts/mod.rs",
            "pub fn router() -> Router { let r = Router::new().route(\"/\", routing::post(a)); r }",
        ),
    ]);
    assert_eq!(listed, ["GET /", "POST /posts", "DELETE /users/{id}", "GET /users/{id}"]);
}

#[test]
fn an_agent_gets_its_bearings_but_not_of_what_it_may_not_read() {
    let mut lab = Lab::new();
    lab.write("a.py", "def parse_day(): pass");
    lab.write("secret/b.py", "def parse_day(key='hunter2'): pass");
    lab.profile("narrow", "disallowedTools: Read(secret/**)");
    lab.replies([call("brief", json!({ "query": "parse_day" }))]);
    lab.crewbook(&["run", "--agent", "narrow", "Fix parse_day."]).exits(0);
    for said in [&lab.requests()[0].task(), &lab.results()[0]] {
        assert!(said.contains("next: Open a.py:1.") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_dotted_name_is_its_module_before_it_is_some_symbol() {
    let lab = Lab::new();
    for file in ["shop/cart.py", "shop/pay/__init__.py", "shop/pay/a.py", "shop/cli.py"] {
        lab.write(
            file,
            if file.ends_with("cli.py") { "def cart():\n    pass\n" } else { "x = 1\n" },
        );
    }
    let first = |query| lab.json(&["brief", query])["hits"][0]["file"].clone();
    assert_eq!(
        ["shop.cart", "shop.pay", "cli.cart"].map(first),
        ["shop/cart.py", "shop/pay/__init__.py", "shop/cli.py"]
    );
}

#[test]
fn a_message_is_found_where_the_code_says_it() {
    let lab = Lab::empty();
    lab.write("a_test.py", "assert 'is not on the shelf' in text\n");
    lab.write(
        "shelf.py",
        "\ndef take(n):\n    raise KeyError(f\"Book {n!r} is not on the shelf\")\n",
    );
    for (query, wanted) in [
        ("KeyError: Book 'Emma' is not on the shelf (2 left)", "error investigate shelf.py:3"),
        ("not on the Shelf", "ambiguous open shelf.py:3"),
        ("words that nobody wrote", "ambiguous investigate null:null"),
    ] {
        assert_eq!(first(&lab, query), wanted);
    }
}

#[test]
fn the_routes_of_tests_come_last() {
    let app = |path| format!("app = Flask(__name__)\n@app.route('{path}')\ndef f(): pass\n");
    let (lab, listed) = routes(&[("tests/a.py", &app("/a/1")), ("web.py", &app("/a/<id>"))]);
    assert_eq!(listed, ["GET /a/<id>", "GET /a/1"]);
    assert_eq!(first(&lab, "/a/1"), "route open web.py:2");
}

#[test]
fn lists_classes_and_wrappers_in_routes() {
    let go = |body: &str| format!("package main\nimport \"net/http\"\n{body}");
    let resource = |name: &str| {
        format!(
            "func (rs {name}) Routes() chi.Router {{\nr := chi.NewRouter()\nr.Get(\"/{name}\", h)\nreturn r\n}}\n"
        )
    };
    for (files, wanted) in [
        (
            vec![
                (
                    "a.go",
                    go("func main() {\nr := chi.NewRouter()\nr.Mount(\"/1\", users{}.Routes())\n\
                             r.Mount(\"/2\", todos{}.Routes())\n}"),
                ),
                ("b.go", go(&(resource("users") + &resource("todos")))),
            ],
            "GET /1/users, GET /2/todos",
        ),
        (
            vec![(
                "a.go",
                go("func main() {\napi := http.NewServeMux()\napi.HandleFunc(\"GET /x\", h)\n\
                 http.Handle(\"/v1/\", logged(http.StripPrefix(\"/v1\", auth(api))))\n}"),
            )],
            "GET /v1/x",
        ),
        (
            vec![(
                "a.go",
                go("func main() {\nr := gin.New()\n{\ng := r.Group(\"/a\")\ng.GET(\"/x\", h)\n}\n\
                 {\ng := r.Group(\"/b\")\ng.Match([]string{\"PUT\", \"POST\"}, \"/y\", h)\n}\n}"),
            )],
            "GET /a/x, POST /b/y, PUT /b/y",
        ),
        (
            vec![
                (
                    "a.js",
                    "const { UserRouter } = require('./u'); const app = express();\n\
                  app.get(['/a', '/b'], h); app.use('/u', new UserRouter().router);"
                        .to_owned(),
                ),
                (
                    "u.js",
                    "class UserRouter { constructor() { this.router = express.Router();\n\
                  this.router.put('/x', h); } }\nmodule.exports = { UserRouter };"
                        .to_owned(),
                ),
            ],
            "GET /a, GET /b, PUT /u/x",
        ),
        (
            vec![(
                "a.py",
                "app = Flask(__name__)\nM = ['PUT']\n@app.route('/a', methods=M)\ndef f(): pass\n\
                  class V(MethodView):\n  def post(self): pass\n  def delete(self): pass\n\
                  app.add_url_rule('/v', view_func=V.as_view('v'))"
                    .to_owned(),
            )],
            "PUT /a, DELETE /v, POST /v",
        ),
        (
            vec![(
                "a.rs",
                "fn f() { Router::new().route(\"/a\", post(|| async { db.delete(1) })); }"
                    .to_owned(),
            )],
            "POST /a",
        ),
    ] {
        let files: Vec<_> = files.iter().map(|(file, source)| (*file, source.as_str())).collect();
        assert_eq!(routes(&files).1.join(", "), wanted);
    }
}

#[test]
fn a_request_finds_its_route_as_a_log_or_a_browser_gives_it() {
    let (lab, _) = routes(&[
        ("a.js", "const app = express(); app.get('/books/:id?', h);"),
        (
            "b.go",
            "package main\nimport \"net/http\"\nfunc main() {\nhttp.Handle(\"/files/\", h)\n\
             http.Handle(\"/home/{$}\", h)\n}",
        ),
    ]);
    for (query, wanted) in [
        ("GET /books HTTP/1.1", "a.js:1"),
        ("localhost:5000/books/3", "a.js:1"),
        ("/files/a/b.css", "b.go:4"),
        ("/home/", "b.go:5"),
    ] {
        assert_eq!(first(&lab, query), format!("route open {wanted}"));
    }
    assert_eq!(first(&lab, "/home/x"), "route investigate null:null");
}
