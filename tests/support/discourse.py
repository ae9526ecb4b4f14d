"""The parts of Discourse that the built-in query uses: its tables, and a stand-in for Data Explorer."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

from adbc_driver_postgresql import dbapi

API_KEY = "0123456789abcdef-api-key"
NIGHT = "2027-01-07"
TABLES = f"""
CREATE TABLE site_settings (name varchar, value text);
CREATE TABLE topics (
    id integer PRIMARY KEY, title varchar DEFAULT 'The update fixed my problem',
    locale varchar(20) DEFAULT 'en', archetype varchar DEFAULT 'regular', deleted_at timestamp);
CREATE TABLE posts (
    id integer PRIMARY KEY, topic_id integer DEFAULT 1, post_number integer, locale varchar(20) DEFAULT 'en',
    raw text DEFAULT 'It costs 22.5 euros a month.', version integer DEFAULT 1, post_type integer DEFAULT 1,
    deleted_at timestamp, user_deleted boolean DEFAULT false);
CREATE TABLE post_revisions (post_id integer, modifications text, updated_at timestamp);
CREATE TABLE post_localizations (
    post_id integer, post_version integer DEFAULT 1, locale varchar(20) DEFAULT 'fr',
    raw text DEFAULT 'Cela coûte 22,6 euros par mois.', localizer_user_id integer DEFAULT -1,
    updated_at timestamp DEFAULT '{NIGHT} 12:00:00', UNIQUE (post_id, locale));
CREATE TABLE topic_localizations (
    topic_id integer, locale varchar(20) DEFAULT 'fr',
    title varchar DEFAULT 'La mise à jour a réglé mon problème',
    localizer_user_id integer DEFAULT -1, updated_at timestamp DEFAULT '{NIGHT} 12:00:00');
"""
ROWS = f"""
INSERT INTO site_settings VALUES ('vapid_base_url', 'https://forum.example');
INSERT INTO topics (id) VALUES (1), (2), (3), (4), (5);
INSERT INTO posts (id, post_number) VALUES
    (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7), (8, 8), (9, 9), (10, 10);
INSERT INTO posts (id, topic_id, post_number) VALUES (11, 2, 1), (12, 3, 1), (13, 4, 1);
INSERT INTO post_localizations (post_id) SELECT id FROM posts WHERE id < 13;
INSERT INTO post_localizations (post_id, locale, raw) VALUES (1, 'pt_BR', 'Custa 22,5 euros por mês.');
INSERT INTO topic_localizations (topic_id) SELECT id FROM topics;
UPDATE posts SET locale = '' WHERE id = 2;
UPDATE posts SET version = 2 WHERE id = 3;
UPDATE posts SET deleted_at = '{NIGHT} 13:00:00' WHERE id = 4;
UPDATE posts SET user_deleted = true WHERE id = 5;
UPDATE posts SET post_type = 4 WHERE id = 6;
UPDATE post_localizations SET localizer_user_id = 42 WHERE post_id = 7;
UPDATE post_localizations SET updated_at = '2027-01-06 23:59:59' WHERE post_id = 8;
UPDATE post_localizations SET updated_at = '2027-01-08 00:00:00' WHERE post_id = 9;
UPDATE post_localizations SET updated_at = '{NIGHT} 00:00:00' WHERE post_id = 10;
UPDATE topics SET archetype = 'private_message' WHERE id = 2;
UPDATE topics SET deleted_at = '{NIGHT} 13:00:00' WHERE id = 3;
UPDATE topic_localizations SET localizer_user_id = 42 WHERE topic_id = 5;
INSERT INTO post_revisions VALUES
    (13, '---\ntitle:\n- Old\n- New\n', '{NIGHT} 13:00:00'),
    (1, '---\ntitle:\n- Old\n- New\n', '{NIGHT} 11:00:00'),
    (1, '---\nraw:\n- "title: a"\n- b\n', '{NIGHT} 13:00:00');
"""
EXPECTED_IDS = ["post-1-fr", "post-1-pt_BR", "post-10-fr", "post-2-fr", "topic-1-fr"]


class DataExplorer(HTTPServer):
    """Saves queries and runs them on a real database. `failures` holds statuses to answer runs with first."""

    def __init__(self, database_uri):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.database_uri, self.uri = database_uri, f"discourse+http://127.0.0.1:{self.server_port}"
        self.queries, self.run_times, self.failures, self.max_limit = [], [], [], 10_000
        self.route = "discourse-data-explorer"  # "explorer" in older versions

    def run_query(self, sql, values, limit):
        names = re.findall(r"^-- string :(\w+)$", sql, re.MULTILINE)
        if ";" in sql or not all(values.get(name) for name in names):
            return 422, {"success": False, "errors": ["A semicolon, or a missing parameter"]}
        sql = re.sub(r"(?m)^--.*", "", sql)
        sql = re.sub(rf"(?<![:']):({'|'.join(names)})\b", lambda match: f"${names.index(match[1]) + 1}", sql)
        with dbapi.connect(self.database_uri) as connection, connection.cursor() as cursor:
            try:
                statement = f"WITH query AS ({sql}) SELECT * FROM query LIMIT {min(limit, self.max_limit)}"
                cursor.execute(statement, [values[name] for name in names])
            except dbapi.Error as error:
                return 422, {"success": False, "errors": [str(error)]}
            columns = [column[0] for column in cursor.description]
            return 200, {"success": True, "errors": [], "columns": columns, "rows": cursor.fetchall()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(f"/admin/plugins/{self.server.route}/queries.json"):
            return self.send_json(200, {"queries": self.server.queries})
        return self.send_json(404 if self.server.route == "explorer" else 301, {})

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/admin/plugins/explorer/queries":
            server.queries.append({"id": len(server.queries) + 1, **json.loads(body)["query"]})
            return self.send_json(200, {"query": server.queries[-1]})
        query_id = int(re.fullmatch(r"/admin/plugins/explorer/queries/(\d+)/run", self.path)[1])
        server.run_times.append(time.monotonic())
        if server.failures and (status := server.failures.pop(0)) != 200:
            return self.send_json(status, {"errors": ["Try again"]})
        form = {key: values[0] for key, values in parse_qs(body).items()}
        sql = server.queries[query_id - 1]["sql"]
        return self.send_json(*server.run_query(sql, json.loads(form["params"]), int(form["limit"])))

    def send_json(self, status, content):
        if (self.headers["Api-Key"], self.headers["Api-Username"]) != (API_KEY, "system"):
            status, content = 403, {"errors": ["Not permitted"]}
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def start_data_explorer(database_uri):
    with DataExplorer(database_uri) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
