import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenning.text import redact as module
from kenning.text.redact import redact, redact_value

BODY = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
PEM = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
HASH, UUID = "9fceb02d0ae598e95dc970b74767f19372d61af8", "123e4567-e89b-12d3-a456-426614174000"
PREFIXES = (
    "sk- sk-ant-api03- sk-proj.x sk_live_ ghp_ github_pat_ glpat- xoxb- AIza hf_ npm_ ya29. eyJhbGciOiJI.eyJzdWIiOiIx."
)


@pytest.mark.parametrize("token", [prefix + BODY for prefix in PREFIXES.split()] + ["AKIA" + "ABCDEFGH12345678"])
@pytest.mark.parametrize("frame", ["{}", "use {}.", "这是{}好吗", '["{}"]', "X={}\r\n", '"a\\n{}"', "\ufeff{}"])
def test_token_shapes(token, frame):
    assert redact(frame.format(token)) == frame.format("[redacted]")


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("postgres://app:{}@db.example:5432/shop", "tr0ub4dor"),
        ("redis://:{}@cache.example", "p@ss"),
        ("amqp://app:{}@mq.example/x", "a/b+c"),
        ("amqp://app:{}@mq.example/x", "$up3r"),
        ("https://{}@git.example/x.git", BODY),
        ("Authorization: Bearer {}", "abc.def-ghi"),
        ("curl -u admin:{} https://api.example", "swordfish"),
        ("mysql -u root -p{} shop", "swordfish"),
        ("password={}", "example-not-real-123"),
        ("https://x.example/?password={}&page=2", "swordfish"),
        ("DB_PASSWORD={}", "swordfish"),
        ("DB_PASS={}", "testing"),
        ("PGPASSWORD={} psql", "swordfish"),
        ("Password: {}", "swordfish"),
        ("password: {}", "{x9!kq"),
        ("password={}", "Tr(ub4dor"),
        ("password={}", "mysecret"),
        ("**Password:** {}", "hunter2"),
        ('{{"password": "{}"}}', "correct horse battery"),
        ('{{\\"password\\": \\"{}\\"}}', "hunter2"),
        ("password = '{}'", "$2b$12$abc"),
        ("use this token {}", HASH[:32]),
        ("<password>{}</password>", "Mav3nPw1"),
        ("pw: {}", "Sh0rtpw12"),
        ("sshpass -p '{}' ssh root@box", "Ssh9pass"),
        ("docker login -u bob -p {}", "D0ckerPw1"),
        ("redis-cli -h cache -a {} ping", "R3disPw99"),
        ("CREATE USER bob IDENTIFIED BY '{}';", "Ora9clePw"),
        ("Cookie: {}", "sessionid=8f3kd92ldk20dkq93kd"),
        ("login is admin / {}", "Hunter2abc!"),
        ("my password is {}.", "swordfish"),
        ("the password for the staging db is {} for now", "hunter2"),
        ("I changed the password to {}", "hunter2"),
        ("login admin, password {}", "hunter22"),
        ("tool --password {} --force", "swordfish"),
        ("api_key: {}", "abc123.def456"),
        ("my API key is {}", "zx81.qq7-abcdef"),
        ("apiKey = '{}'", "abcdefgh"),
        ("AWS_SECRET_ACCESS_KEY={}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
        ("STRIPE_KEY={}", "live-4eC3-9HqL"),
        ("the key is {}", BODY),
        ("token={}", HASH),
        ("client_secret: {}", UUID),
        ("密码是{}，别告诉别人", "hunter2"),
        ("数据库密码：{}", "swordfish"),
        ("密码改成了 {}", "123456"),
        ("密码{}", "abc12345"),
        ("密码是“{}”", "芝麻开门"),
        ("密钥为{}。", "abc123def456"),
        ("这个key是{}", BODY),
        ("before\n{}\nafter", f"-----BEGIN RSA PRIVATE KEY-----\n{PEM}\n-----END RSA PRIVATE KEY-----"),
        ("{}\n(output cut)", f"-----BEGIN OPENSSH PRIVATE KEY-----\r\n{PEM}"),
    ],
)
def test_secrets_known_by_their_place_or_label(frame, secret):
    assert redact(frame.format(secret)) == frame.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        f"fixed in {HASH} and 9fceb02, for request {UUID}",
        f"the cache key is {HASH}; idempotency_key: {UUID}",
        f"fix token {HASH[:7]} and revert the password change in {HASH}",
        "the password is stored in the vault",
        "The password is wrong.",
        "def login(password: str, token: Token) -> None:",
        "token = get_token(user); password = os.environ['X']; secret=secret; password=password",
        "password=$DB_PASSWORD token=${TOKEN} api_key=<your key> postgres://app:${PASS}@db",
        "max_tokens=1600, primary key: user_id, PWD=/srv/app",
        "the token is refreshed hourly; the secret is that nobody knows",
        "password reset emails go out at 0900",
        "https://example.com:8443/a@b and ssh://git@git.example:22/x and git@git.example:x/y.git",
        "task-1234567890abcdefgh and sk-learn-compatible-estimators",
        "密码是加密存储的，密码用bcrypt，令牌为JWT",
        "tests_pass=true",
    ],
)
def test_leaves_ordinary_text_alone(text):
    assert redact(text) == text


def test_fields_named_like_secrets():
    value = {"user": "ada", "Password": "x", "nested": [{"api_key": 7, "note": "token=abc123def"}], "max_tokens": 5}
    nested = [{"api_key": "[redacted]", "note": "token=[redacted]"}]
    assert redact_value(value) == {"user": "ada", "Password": "[redacted]", "nested": nested, "max_tokens": 5}


WORDS = st.sampled_from(
    ["password", "=", ": ", " is ", "密码", '"', "'", "key", "://", "@", " ", "\n", "a1", "\0", "\\"]
)


@given(st.lists(WORDS).map("".join), st.lists(WORDS).map("".join))
def test_a_token_is_found_in_any_surroundings(before, after):
    result = redact(f"{before} ghp_{BODY} {after}")
    assert BODY not in result
    assert "\0" not in result


@pytest.mark.parametrize(
    "unit", ["password", "password=", "key:", "a://b:", "-----BEGIN PRIVATE KEY-----", "eyJ", "curl ", "sk-"]
)
def test_repeated_near_misses_do_not_hang(unit):
    assert redact(unit * 50_000 + " end").endswith(("end", "[redacted]"))


PARTS = [
    *PREFIXES.split(),
    *(
        "pass",
        "word",
        "pw",
        "d",
        "API",
        "_",
        "-",
        "key",
        "secre",
        "token",
        "密码",
        "是",
        "İ",
        "\u212a",
        "é",
        "hunter22",
    ),
    *("=", ":", "'", '"', "/", "@", "://", "\\n", "<password>", "</", "-p", "-a", "-u"),
    *(BODY, " ", "\v", "\n", " is ", "Authorization", "Bearer ", "curl ", "mysql ", "redis-cli", "Cookie: ", "login:"),
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_the_quick_first_look_misses_nothing(text):
    with patch.multiple(module, _SUSPECT=re.compile(b""), _in_labels=lambda text: range(len(text))):
        thorough = redact(text)
    assert redact(text) == thorough
