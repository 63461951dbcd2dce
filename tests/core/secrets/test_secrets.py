import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.errors import SecretRefused
from airflow_agent_memory.core.secrets.check import mask_secrets, refuse_secrets

# Fake secrets are put together here, so that scanners do not flag this file.
RANDOM = "q7Zk2Lm9" + "Xc4Vb8Nw" + "1Rt6Yp3H" + "s5Dg0Jf2" + "Ka9Ue4Oi" + "7Tz3Bn6M"
HEX = "9f86d081" + "884c7d65" + "9a2feaa0" + "c55ad015"
PASSWORD = "Tr0ub4" + "dor&3"
KEY_HEADER, KEY_FOOTER = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

SELF_EVIDENT = [
    "AKIA" + "IOSFODNN7" + "EXAMPLE",
    "AIza" + RANDOM[:35],
    "ya29." + RANDOM,
    "ghp_" + RANDOM[:36],
    "github_pat_" + RANDOM,
    "glpat-" + RANDOM[:20],
    "xoxb-" + "1234567890-" + RANDOM[:24],
    "sk_live_" + RANDOM[:24],
    "sk-" + RANDOM,
    "sk-proj-" + RANDOM,
    "sk-ant-" + "api03-" + RANDOM,
    "hf_" + RANDOM[:34],
    "dapi" + HEX,
    "hvs." + RANDOM,
    "npm_" + RANDOM[:36],
    f"SG.{RANDOM[:22]}.{RANDOM[:43]}",
    "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJ" + "zdWIiOiIxIn0." + RANDOM,
    RANDOM[:20] + "-" + RANDOM[20:42] + "=",
    f"{KEY_HEADER}\n{RANDOM}\n{RANDOM}==\n{KEY_FOOTER}",
    f"{KEY_HEADER}\\n{RANDOM}\\n{KEY_FOOTER}",
    f"{KEY_HEADER}\nProc-Type: 4,ENCRYPTED\n\n{RANDOM}\n{KEY_FOOTER}",
    f"{KEY_HEADER}\n{RANDOM}\n{RANDOM}",
]
PASSWORD_FORMS = [
    "the password is {}",
    "The password is {}. It rotates monthly.",
    "The password for the warehouse user is `{}`",
    "The password was changed to {}",
    "password={}",
    "Server=db;Uid=etl;Pwd={};Encrypt=yes",
    "jdbc:mysql://db/x?user=etl&password={}&ssl=true",
    "export PGPASSWORD='{}'",
    "DB_PASS={}",
    "db:\n  password: {}\n  port: 5432",
    '{{"password": "{}", "port": 5432}}',
    '{{\\"dbPassword\\": \\"{}\\"}}',
    "- **Password:** {}",
    "**Password**: **{}**",
    "<password>{}</password>",
    "run it with --password {}",
    "CREATE USER etl WITH PASSWORD '{}';",
    "ALTER USER etl IDENTIFIED BY '{}';",
    "postgresql://etl:{}@db:5432/warehouse",
    "redis://:{}@cache",
    "curl -sS -u etl:{} https://example.com",
    "mysql -u etl -p{} warehouse",
    "sshpass -p {} ssh host",
]
IN_CONTEXT = [
    *[(form, value) for form in PASSWORD_FORMS for value in (PASSWORD, "hunter2", "swordfish", "p@ss/w0rd")],
    ("log in with password {} and wait", PASSWORD),
    ("the password is {} until Friday", "correct-horse-" + "battery-staple"),
    ('the passphrase is "{}"', "correct horse battery staple"),
    ("use {} as the password", PASSWORD),
    ("| password | {} |", PASSWORD),
    ("The credentials are {}", "admin/" + PASSWORD),
    ("数据库密码是{}。", PASSWORD),
    *[
        (form, value)
        for form in [
            *["Le mot de passe est {}", "Mot de passe de la base : {}", "Hasło: {}", "Hasło do bazy to: {}"],
            *["Le mot de passe est : {}", "Le mot de passe est\u00a0: {}", "Le mot de passe est « {} »"],
            *["The password is : {}", "Hasło to {}", "Пароль от базы данных \u2014 {}"],
            *["Şifre: {}", "Veritabanı şifresi: {}", "Das Passwort lautet {}.", "Пароль от базы: {}"],
            *["Das Passwort für Oracle lautet: {}", "La contraseña de la base es {}", "Wachtwoord: {}"],
            *["|password|{}|", "checks_pass={}", "비밀번호는 {}"],
        ]
        for value in (PASSWORD, "k3x9q2m7v5")
    ],
    ("DB_PASSWORD={}", "/k3x9q2m7v5"),
    ("The password is {}.", "admin"),
    ("Using {}...", "ghp_" + RANDOM[:36]),
    ("İİİ password={}", PASSWORD),
    ("password={}", RANDOM * 10),
    ("Set the password to {} first", PASSWORD),
    ("The password we use is {}.", "SuperSecret"),
    ("sqlplus etl/{}@orcl", "hunter2"),
    ("SECRET_KEY={}", "mysuper" + "secretkey"),
    ("The key is {}", RANDOM),
    ("Cookie: theme=dark; session={}", RANDOM),
    ("The password is {}", "Summer" + "2024!"),
    ("The password is:\n\n```\n{}\n```", PASSWORD),
    ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
    ("Password: **`{}`**", PASSWORD),
    ("api_key={}", HEX),
    ("The API key for the vendor is {}", "123e4567-e89b-" + "12d3-a456-426614174000"),
    ("X-Api-Key: {}", RANDOM),
    ("the token is {}", RANDOM),
    ('"client_secret": "{}"', RANDOM),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/" + "K7MDENG/bPxRfiCY" + "EXAMPLEKEY"),
    ("AccountName=a;AccountKey={};EndpointSuffix=core.windows.net", RANDOM + "+/a=="),
    ("AIRFLOW__CORE__FERNET_KEY={}", RANDOM[:43] + "="),
    ("VENDOR_KEY={}", RANDOM),
    ("S3_SECRET={}", RANDOM),
    ("My password's {}", PASSWORD),
    ("Authorization: Bearer {}", RANDOM),
    ("Authorization: Basic {}", base64.b64encode(b"etl:pw").decode()),
    ("https://hooks.slack.com/" + "services/{}", "T0000/B0000/" + RANDOM[:24]),
    ("https://discord.com/api/" + "webhooks/123456789012345678/{}", RANDOM),
    ("https://a.blob.core.windows.net/c?sv=2024-01-01&sig={}&sp=r", RANDOM + "%3D"),
    ("https://b.s3.amazonaws.com/k?X-Amz-Signature={}", HEX * 2),
    ("https://{}@git.example.com/repo.git", HEX),
]
HARMLESS = f"""\
Password rotation happens on Mondays
the token is in the connection `s3_default`
Fixed in commit {HEX}01234567; run 123e4567-e89b-12d3-a456-426614174000
s3://bucket/secret/token=2024-01-01/part-0000.parquet
password={{{{ conn.db.password }}}}
postgresql://{{{{ conn.db.login }}}}:{{{{conn.db.password}}}}@db/x
postgresql://user:password@host/db, mysql://etl:***@db, amqp://etl:${{PW}}@mq, ftp://u:<pw>@h
http://localhost:8080/users/a@example.com and ssh://git@host:22/repo
password=*** password=<password> password=$DB_PASSWORD password=%(pw)s password=[REDACTED] password=None
connect(password=conn.password, token=os.environ["TOKEN"], api_key=get_secret("vendor"))
password: your_password_here
password: /run/secrets/db_password
password_file=/etc/pw password_min_length=12 reset_password=True
The password is stored in Vault under secret/data/prod/db
The password is wrong.
The password was rotated.
The password is case-sensitive.
The password is base64-encoded
The password is 16 characters long
The password is in 1Password
The password is the same as staging's
The password for Snowflake is in `snowflake_prod`
The password is `DB_PASSWORD` in the pod's environment
The password was changed on 2024-03-01
Password: see the runbook
Password policy: 12+ characters
Ask Dana for the password: she has it
Invalid password: ORA-01017
FATAL: password authentication failed for user "airflow"
Access denied for user 'etl'@'10.0.0.1' (using password: YES)
Password for user postgres: psql: error: fe_sendauth
KeyError: 'password'
The field "password" is "required"
if password == expected:
pass --password to the CLI, or --password-stdin; mysql -p prompts for it
PWD=/opt/airflow
max_tokens=4096, token_count=123456789, next_page_token={RANDOM}
The token expires after 3600s; the token is valid for 24h; token: expired
SyntaxError: Unexpected token: u1234567
The secret is airflow-db-creds-v2; secret: prod/db/creds; secretName: tls-2024
secret: arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123
The primary key is order_id; partition_key={HEX}; the key is dt=2024-01-01/a.csv
The API key is in the Variable vendor_api_key_v2
api_key=YOUR_API_KEY, OPENAI_API_KEY=sk-..., ghp_{"x" * 36}
Send Authorization: Bearer <token>; it uses bearer authentication, not basic auth
Authorization: Basic authentication is off
auth: OAuth2/OIDC; login: https://sso.example.com/a1
Use sk-learn-pipeline-for-2024-models and task-{RANDOM}
The key file must start with {KEY_HEADER} and have no passphrase
sha256={RANDOM[:43]}= and image@sha256:{HEX * 2}
token = get_auth_manager().generate_jwt(user); password=form.password.data; password = "".join(chars)
`password` varchar(255) NOT NULL; f"password = {{quote(url.password)}}"; "password": "API Key"
Rows are identified by "order_id"; the password (rotated monthly) is with the DBA
The owner of the password is Dana.
Password: `snowflake_prod` connection
The secret is `prod/Snowflake-v2`; secret: MyApp/Prod/DB1
Move the password to s3_default
"password": {{"type": "string"}}; import HTTPBearer, OAuth2PasswordBearer
first pass: 120ms; bypass=cache_v2; the secret is patience!
Das Passwort ist abgelaufen. Le mot de passe est incorrect. La password è scaduta.
Hasło: nieznane
Пароль от базы: хранится в Vault
checks_pass = all_green; first_pass=quick; lint_pass = no_errors
AUTH="$DB_USER:$DB_PASSWORD" TOKEN=$PREFIX-$SUFFIX auth=etl:$DB_PASSWORD auth="$user:$pass"
grep -E "VENDOR_API_KEY|VENDOR_MODEL" .env; grep "VENDOR_API_KEY\\|VENDOR_MODEL\\|VENDOR_URL" .env
grep -iE 'password|secret|token' app.log
com.example:shop-auth:jar:2.1.0-SNAPSHOT:compile com.example:reset-password:1.4.2 shop-auth:2.1.0-rc1
api_key={RANDOM[:14]}... "token": "{RANDOM[:20]}..." password={RANDOM[:12]}… sk-{RANDOM[:18]}...
DB_PASSWORD=/secrets or DB_PASSWORD=/k8s/db1
"""


def is_refused(text, **options):
    try:
        refuse_secrets(text, **options)
    except SecretRefused:
        return True
    return False


@pytest.mark.parametrize("secret", SELF_EVIDENT)
def test_a_key_of_a_known_shape_is_found_wherever_it_stands(secret):
    for form in ["{}", "use `{}`.", '"{}"', "- see\n  ({}) then"]:
        assert is_refused(form.format(secret))
        assert mask_secrets(form.format(secret)) == form.format("***")


@pytest.mark.parametrize(("form", "secret"), IN_CONTEXT)
def test_a_value_presented_as_a_secret_is_found(form, secret):
    assert is_refused(form.format(secret))
    assert mask_secrets(form.format(secret)) == form.format("***")


@pytest.mark.parametrize(
    "text", [*HARMLESS.splitlines(), "DB_PASSWORD=\nDB_HOST=db1.internal", "password:\n  port: 5432"]
)
def test_talk_about_secrets_is_accepted(text):
    assert mask_secrets(text) == text
    assert not is_refused(text)


def test_a_refusal_names_the_first_kind_its_line_and_the_way_out_but_not_the_value():
    with pytest.raises(SecretRefused) as refusal:
        refuse_secrets(f"- fine\r\n- password={PASSWORD}\r\n- ghp_{RANDOM}", what="MEMORY.md")
    message = str(refusal.value)
    assert message.startswith("MEMORY.md seems to hold a password on line 2.")
    assert "[agent_memory] secret_allow_patterns" in message
    assert PASSWORD not in message


@pytest.mark.parametrize("value", [PASSWORD, "correcthorsebatterystaple", "open sesame now", "xkqjzvbw"])
def test_a_known_value_is_found_anywhere(value):
    assert mask_secrets(f"tried{value}twice", known=iter([value])) == "tried***twice"


def test_a_known_value_is_found_when_escaped():
    assert mask_secrets('a%26b%22c1 or a&b\\"c1', known=['a&b"c1']) == "*** or ***"


@pytest.mark.parametrize("word", ["postgres", "airflow", "admin", "Welcome", "5432", "secret", "", "***"])
def test_a_weak_known_value_does_not_ban_the_word(word):
    text = f"Restart {word} first. The password for {word} is in Vault. *** {word}://db/{word}"
    assert not is_refused(text, known=[word])


@pytest.mark.parametrize("form", ["the password is {} for now", "log in with password {}", "db://u:{}@host"])
@pytest.mark.parametrize("word", ["postgres", "password"])
def test_a_weak_known_value_is_found_where_it_is_presented_as_a_password(form, word):
    assert mask_secrets(form.format(word), known=[word]) == form.format("***")


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("unzip --password={} a.zip", "mypassword"),
        ("POSTGRES_PASSWORD: {}", "airflow"),
        ("postgresql://airflow:{}@postgres/airflow", "airflow"),
        ("mysql -u root -p{}", "changeme"),
        ('connect(password="{}")', "my_secret"),
        ("API_TOKEN={}", "mysecrettoken"),
    ],
)
def test_a_manuals_example_is_accepted_unless_the_masker_knows_the_value(form, value):
    assert not is_refused(form.format(value))
    assert is_refused(form.format(value), known=[value])


def test_one_refusal_names_every_suspect_line_up_to_a_limit():
    with pytest.raises(
        SecretRefused, match=r"line 1.*a GitHub token on line 3, a password on line 4\. Leave"
    ):
        refuse_secrets(f"pwd={PASSWORD} pwd={PASSWORD}\r\nfine\rghp_{RANDOM}\npwd={PASSWORD}")
    with pytest.raises(SecretRefused, match="on line 20, and more on 80 later lines"):
        refuse_secrets(f"pwd={PASSWORD}\n" * 100)


def test_an_allowed_pattern_must_match_the_whole_value_and_spares_no_other():
    allowed = [re.compile(r"demo-\d+")]
    assert not is_refused("password=demo-123", allowed=allowed)
    assert is_refused("password=demo-123x", allowed=allowed)
    assert is_refused(f"password=demo-123 and ghp_{RANDOM}", allowed=iter(allowed))


PARTS = [*SELF_EVIDENT, PASSWORD, RANDOM, "password", "token", " is ", "postgres", "://", *"=:@ \n\"'`*ab1"]


@given(
    st.lists(st.sampled_from(PARTS), max_size=12).map("".join), st.lists(st.sampled_from(PARTS), max_size=2)
)
def test_masked_text_is_accepted_and_accepted_text_is_not_masked(text, known):
    masked = mask_secrets(text, known=known)
    assert not is_refused(masked, known=known)
    assert (masked != text) == is_refused(text, known=known)
