BEGIN TRANSACTION;
CREATE TABLE about ( format INTEGER NOT NULL );
INSERT INTO "about" VALUES(2);
CREATE TABLE accounts ( name TEXT NOT NULL, created_at BIGINT NOT NULL, PRIMARY KEY (name) );
INSERT INTO "accounts" VALUES('default',1799071050229);
INSERT INTO "accounts" VALUES('acme',1799071050798);
CREATE TABLE bookmarks ( space_id INTEGER NOT NULL, source BLOB NOT NULL, sieve TEXT NOT NULL, stamp TEXT NOT NULL, cursor TEXT NOT NULL, PRIMARY KEY (space_id, source, sieve), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE cards ( space_id INTEGER NOT NULL, "key" TEXT NOT NULL, place TEXT NOT NULL, address TEXT NOT NULL, texts JSON NOT NULL, revision INTEGER NOT NULL, remark TEXT NOT NULL, remarked_at BIGINT NOT NULL, PRIMARY KEY (space_id, "key"), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE changes ( space_id INTEGER NOT NULL, version BIGINT NOT NULL, passage_id INTEGER NOT NULL, PRIMARY KEY (space_id, version, passage_id), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
INSERT INTO "changes" VALUES(1,1,5);
INSERT INTO "changes" VALUES(2,1,1);
INSERT INTO "changes" VALUES(2,1,2);
INSERT INTO "changes" VALUES(2,2,3);
INSERT INTO "changes" VALUES(2,3,4);
INSERT INTO "changes" VALUES(2,4,4);
INSERT INTO "changes" VALUES(2,5,6);
CREATE TABLE checkouts ( space_id INTEGER NOT NULL, root TEXT NOT NULL, born TEXT NOT NULL, origin TEXT NOT NULL, project_id INTEGER NOT NULL, PRIMARY KEY (space_id, root), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(project_id) REFERENCES projects (id) ) WITHOUT ROWID ;
CREATE TABLE commits ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, session_id INTEGER NOT NULL, number INTEGER NOT NULL, requested BOOLEAN NOT NULL, state TEXT NOT NULL, reached INTEGER NOT NULL, attempts INTEGER NOT NULL, due_at BIGINT, lease JSON NOT NULL, error TEXT NOT NULL, refused JSON NOT NULL, tokens BIGINT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, UNIQUE (session_id, number), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(session_id) REFERENCES sessions (id) );
INSERT INTO "commits" VALUES(1,2,1,1,1,'waiting',0,0,1799071050423,'{}','','{}',0,1799071050423,1799071050423);
CREATE TABLE embedders ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, fingerprint BLOB NOT NULL, examples TEXT NOT NULL, calibration BLOB NOT NULL, chosen_at BIGINT NOT NULL );
CREATE TABLE evidence ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, file_id INTEGER NOT NULL, version_id INTEGER NOT NULL, passage_id INTEGER NOT NULL, quote TEXT NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(file_id) REFERENCES files (id), FOREIGN KEY(version_id) REFERENCES versions (id), FOREIGN KEY(passage_id) REFERENCES passages (id) );
CREATE TABLE files ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, path TEXT NOT NULL, parent TEXT NOT NULL, is_dir BOOLEAN NOT NULL, scope INTEGER NOT NULL, standing BOOLEAN NOT NULL, size INTEGER NOT NULL, tags JSON NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, origin TEXT, digest BLOB, replaced_by INTEGER, named JSON, summary TEXT NOT NULL, text TEXT NOT NULL, pinned BOOLEAN, UNIQUE (space_id, path), FOREIGN KEY(space_id) REFERENCES spaces (id) );
INSERT INTO "files" VALUES(1,2,'~/memories/preferences','~/memories',1,-1,0,0,'[]',1799071050445,1799071050445,NULL,NULL,NULL,NULL,'','',NULL);
INSERT INTO "files" VALUES(2,2,'~/memories/preferences/reply-briefly-bdb34986.md','~/memories/preferences',0,-1,1,14,'[]',1799071050447,1799071050447,NULL,NULL,NULL,NULL,'Reply briefly.','Reply briefly.',NULL);
INSERT INTO "files" VALUES(3,1,'resources/guide.md','resources',0,-1,0,37,'["team=core"]',1799071050497,1799071050497,NULL,NULL,NULL,NULL,'Lantern ships on Fridays.','# Deploys

Lantern ships on Fridays.
',NULL);
INSERT INTO "files" VALUES(4,2,'~/skills/release','~/skills',1,-1,0,0,'[]',1799071050779,1799071050779,NULL,NULL,NULL,NULL,'','',NULL);
INSERT INTO "files" VALUES(5,2,'~/skills/release/SKILL.md','~/skills/release',0,-1,0,57,'[]',1799071050779,1799071050779,NULL,NULL,NULL,NULL,'Tag it.','---
name: "release"
description: "Ship it."
---

Tag it.
',NULL);
CREATE TABLE followed ( space_id INTEGER NOT NULL, host TEXT NOT NULL, is_on BOOLEAN NOT NULL, filters JSON NOT NULL, variables JSON NOT NULL, PRIMARY KEY (space_id, host), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE gaps ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, session TEXT NOT NULL, reason TEXT NOT NULL, time BIGINT NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id) );
CREATE TABLE injections ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, session BLOB NOT NULL, prompt BLOB, time BIGINT NOT NULL, record JSON NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id) );
INSERT INTO "injections" VALUES(1,2,X'7A05FE214E8D661D2DBDEBF0D41F0F52',X'BD899D97A4AA1562A0ADF873AE10ABA2',1799081127850,'{"blocks": [{"part": "profile", "entries": [{"ids": [3], "share": 0.0}], "digest": "4cf3bff370d6f53b9d3d30161ab3c1d7"}], "tokens": {"policy": 176, "profile": 42, "skills": 45}, "why": {"need": 0.0, "search_gate": 0.25, "auto_gate": 0.5, "method": "nothing in common", "reasons": {}, "hits": []}}');
CREATE TABLE jobs ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL, status TEXT NOT NULL, attempts INTEGER NOT NULL, input JSON NOT NULL, progress JSON NOT NULL, result JSON NOT NULL, error TEXT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, server TEXT, lease TEXT, FOREIGN KEY(space_id) REFERENCES spaces (id) );
CREATE TABLE journal ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, state TEXT NOT NULL, name TEXT NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL, peer TEXT NOT NULL, task JSON NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, text TEXT NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id) );
INSERT INTO "journal" VALUES(1,2,'note','2026-02-10',1770681600000,1770768000000,'','{}',1799081126767,1799081126767,'Met Ada about the lantern.');
CREATE TABLE marks ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, session_id INTEGER NOT NULL, identity BLOB NOT NULL, kind TEXT NOT NULL, time BIGINT NOT NULL, tokens_in BIGINT NOT NULL, tokens_out BIGINT NOT NULL, UNIQUE (space_id, identity), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(session_id) REFERENCES sessions (id) );
CREATE TABLE messages ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, session_id INTEGER NOT NULL, commit_id INTEGER, scope INTEGER NOT NULL, identity BLOB, role TEXT NOT NULL, imported BOOLEAN NOT NULL, time BIGINT NOT NULL, tokens INTEGER NOT NULL, text TEXT NOT NULL, tools JSON NOT NULL, attachments JSON NOT NULL, UNIQUE (space_id, identity), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(session_id) REFERENCES sessions (id), FOREIGN KEY(commit_id) REFERENCES commits (id) );
INSERT INTO "messages" VALUES(1,2,1,1,1,X'4BE7BA94DD5AB5E4BC13204E4D9B00C3','user',0,1770724800000,6,'Staging listens on 7443.','[]','[]');
INSERT INTO "messages" VALUES(2,2,1,1,1,X'83E7307F796A3CF097FB3286B5B8EDF2','assistant',0,1770724800000,2,'Noted.','[]','[]');
CREATE TABLE notices ( space_id INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (space_id, name), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE originals ( file_id INTEGER NOT NULL, space_id INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (file_id), FOREIGN KEY(file_id) REFERENCES files (id), FOREIGN KEY(space_id) REFERENCES spaces (id) );
CREATE TABLE passages ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, scope INTEGER NOT NULL, kind INTEGER NOT NULL, session_id INTEGER, message_id INTEGER, file_id INTEGER, part INTEGER NOT NULL, time BIGINT NOT NULL, replaced_by INTEGER, outdated_at BIGINT, restates BOOLEAN, label TEXT, text TEXT NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(session_id) REFERENCES sessions (id), FOREIGN KEY(message_id) REFERENCES messages (id), FOREIGN KEY(file_id) REFERENCES files (id) );
INSERT INTO "passages" VALUES(1,2,1,0,1,1,NULL,0,1770724800000,NULL,NULL,NULL,NULL,'Staging listens on 7443.');
INSERT INTO "passages" VALUES(2,2,1,1,1,2,NULL,0,1770724800000,NULL,NULL,NULL,NULL,'Noted.');
INSERT INTO "passages" VALUES(3,2,-1,3,NULL,NULL,2,0,1799071050447,NULL,NULL,NULL,NULL,'Reply briefly.');
INSERT INTO "passages" VALUES(5,1,-1,4,NULL,NULL,3,0,1799071050497,NULL,NULL,NULL,'guide.md › Deploys','# Deploys

Lantern ships on Fridays.');
INSERT INTO "passages" VALUES(6,2,-1,5,NULL,NULL,5,0,1799071050779,NULL,NULL,NULL,'release/SKILL.md','---
name: "release"
description: "Ship it."
---

Tag it.');
CREATE TABLE peers ( space_id INTEGER NOT NULL, peer TEXT NOT NULL, project_id INTEGER NOT NULL, PRIMARY KEY (space_id, peer), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(project_id) REFERENCES projects (id) ) WITHOUT ROWID ;
INSERT INTO "peers" VALUES(2,'shop',1);
CREATE TABLE pins ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, path TEXT NOT NULL, peer TEXT NOT NULL, UNIQUE (space_id, path, peer), FOREIGN KEY(space_id) REFERENCES spaces (id) );
CREATE TABLE projects ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, name TEXT NOT NULL, peer TEXT NOT NULL, mode TEXT NOT NULL, pauses JSON NOT NULL, choices JSON NOT NULL, FOREIGN KEY(space_id) REFERENCES spaces (id) );
INSERT INTO "projects" VALUES(1,2,'shop','shop','on','[]','{}');
CREATE TABLE sessions ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, name TEXT NOT NULL, parent TEXT, title TEXT NOT NULL, model TEXT NOT NULL, scope INTEGER NOT NULL, said_at BIGINT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, total_count INTEGER NOT NULL, live_count INTEGER NOT NULL, live_tokens BIGINT NOT NULL, keep_recent INTEGER NOT NULL, titled_by INTEGER, UNIQUE (space_id, name), FOREIGN KEY(space_id) REFERENCES spaces (id) );
INSERT INTO "sessions" VALUES(1,2,'s',NULL,'','',1,1770724800000,1799071050398,1799071050426,2,0,0,0,NULL);
CREATE TABLE silences ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, since BIGINT NOT NULL, until BIGINT, FOREIGN KEY(space_id) REFERENCES spaces (id) );
CREATE TABLE spaces ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, account TEXT NOT NULL, owner TEXT NOT NULL, secret BLOB NOT NULL, epoch TEXT NOT NULL, version BIGINT NOT NULL, purged BIGINT, UNIQUE (account, owner) );
INSERT INTO "spaces" VALUES(1,'default','',X'795604618D1C7F66912305D1468327CFC2F8DA6A6C85D352F1B0BE91FD58187E','7cebca985b968600e6977f4c5ee01e9a',1,NULL);
INSERT INTO "spaces" VALUES(2,'default','default',X'3538742CF07B2CD6F2A67AFE3066FAF2A28D2F214FF23977FA27AA1E8C466620','b5e7727150bcff654347585b4f4efa61',5,NULL);
CREATE TABLE spending ( space_id INTEGER NOT NULL, day TEXT NOT NULL, calls INTEGER NOT NULL, tokens BIGINT NOT NULL, paused_until BIGINT NOT NULL, PRIMARY KEY (space_id, day), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE tombstones ( space_id INTEGER NOT NULL, identity BLOB NOT NULL, PRIMARY KEY (space_id, identity), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
INSERT INTO "tombstones" VALUES(2,X'0288007791A6019108AAAB8F67876B81');
INSERT INTO "tombstones" VALUES(2,X'4E6AA22A5025326A4EEB45EFBD892363');
INSERT INTO "tombstones" VALUES(2,X'83D3294BACDF22DBCF8DC0DFD4A0C268');
INSERT INTO "tombstones" VALUES(2,X'DF874DE5CEADA796EEB4876866D686C6');
CREATE TABLE uploads ( space_id INTEGER NOT NULL, scratch TEXT NOT NULL, part INTEGER NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL, created_at BIGINT NOT NULL, PRIMARY KEY (space_id, scratch, part), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE users ( account TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, key_hash BLOB, PRIMARY KEY (account, name), UNIQUE (key_hash) );
INSERT INTO "users" VALUES('acme','ada','admin',X'D3DF4F2ECBA70679DB256984732A690BA64D48F394711CAF4302AA34D4C4D463');
CREATE TABLE vaults ( space_id INTEGER NOT NULL, path TEXT NOT NULL, PRIMARY KEY (space_id, path), FOREIGN KEY(space_id) REFERENCES spaces (id) ) WITHOUT ROWID ;
CREATE TABLE vectors ( passage_id INTEGER NOT NULL, space_id INTEGER NOT NULL, embedder_id INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (passage_id), FOREIGN KEY(passage_id) REFERENCES passages (id), FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(embedder_id) REFERENCES embedders (id) );
CREATE TABLE versions ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, space_id INTEGER NOT NULL, file_id INTEGER NOT NULL, commit_id INTEGER, action TEXT NOT NULL, undone BOOLEAN NOT NULL, time BIGINT NOT NULL, created_at BIGINT NOT NULL, text TEXT NOT NULL, displaced INTEGER, FOREIGN KEY(space_id) REFERENCES spaces (id), FOREIGN KEY(file_id) REFERENCES files (id) );
INSERT INTO "versions" VALUES(1,2,2,NULL,'add',0,1799071050447,1799071050447,'Reply briefly.',NULL);
CREATE INDEX sessions_live ON sessions (space_id, live_count);
CREATE INDEX files_by_parent ON files (space_id, parent, path);
CREATE INDEX files_standing ON files (space_id, standing, scope);
CREATE INDEX jobs_by_status ON jobs (space_id, status);
CREATE INDEX commits_by_state ON commits (space_id, state, due_at);
CREATE INDEX versions_by_commit ON versions (commit_id);
CREATE INDEX versions_by_file ON versions (file_id);
CREATE INDEX messages_by_commit ON messages (commit_id, space_id, session_id);
CREATE INDEX messages_by_session ON messages (session_id, commit_id, space_id, id);
CREATE INDEX passages_by_file ON passages (file_id);
CREATE INDEX passages_by_message ON passages (message_id);
CREATE INDEX passages_in_order ON passages (session_id, time, id);
CREATE INDEX passages_replaced ON passages (replaced_by) WHERE replaced_by IS NOT NULL;
CREATE INDEX evidence_by_file ON evidence (file_id);
CREATE INDEX evidence_by_version ON evidence (version_id);
CREATE INDEX evidence_by_passage ON evidence (passage_id);
CREATE INDEX marks_in_order ON marks (session_id, time, id);
CREATE INDEX injections_by_time ON injections (space_id, time);
CREATE INDEX injections_by_session ON injections (space_id, session, time);
CREATE INDEX journal_by_state ON journal (space_id, state, name);
CREATE INDEX files_pinned ON files (space_id, pinned);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('spaces',2);
INSERT INTO "sqlite_sequence" VALUES('sessions',2);
INSERT INTO "sqlite_sequence" VALUES('projects',1);
INSERT INTO "sqlite_sequence" VALUES('messages',3);
INSERT INTO "sqlite_sequence" VALUES('passages',6);
INSERT INTO "sqlite_sequence" VALUES('commits',1);
INSERT INTO "sqlite_sequence" VALUES('files',5);
INSERT INTO "sqlite_sequence" VALUES('versions',1);
INSERT INTO "sqlite_sequence" VALUES('journal',1);
INSERT INTO "sqlite_sequence" VALUES('injections',1);
COMMIT;
