"""TLS, logins, the example ACL, and secrets that stay secret."""

import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.system import secrets
from prego_edge.transport.connection import Connection
from prego_edge.transport.settings import MqttSettings
from tests.support.broker_fixtures import free_port, wait_until
from tests.support.daemon_fixtures import Mes
from tests.support.notify import NotifySocket
from tests.support.programs import edge, refusal

EXAMPLE = Path(__file__).parents[2] / "examples" / "mosquitto"
PASSWORD = "Zq!7@w%41k"
FORMS = ["Zq!7", "Zq%217", "w%41k", "w%2541k", "wAk"]


def make_certificate(folder, name, signed_by=None):
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    request += f" -keyout {name}.key -out {name}.crt"
    if signed_by:
        request += f" -CA {signed_by}.crt -CAkey {signed_by}.key -addext basicConstraints=CA:FALSE"
        request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def factory(mosquitto):
    """Mosquitto with the example's config and ACL, over TLS. The tests listen on a plain port."""
    folder, port = mosquitto.folder, free_port()
    for name, signed_by in [("ca", None), ("other-ca", None), ("broker", "ca"), ("st1", "ca")]:
        make_certificate(folder, name, signed_by)
    (folder / "passwords").touch(0o600)
    for user in ("st1", "mes", "display"):
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", user, PASSWORD], check=True)
    (folder / "prego.acl").write_text((EXAMPLE / "prego.acl").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    example = (EXAMPLE / "prego.conf").read_text().replace("/etc/mosquitto/prego", str(folder))
    mosquitto.settings = [example.replace("listener 8883", f"listener {port} 127.0.0.1")]
    mosquitto.restart()
    mosquitto.tls = {"url": f"mqtts://127.0.0.1:{port}", "ca_file": folder / "ca.crt"}
    return mosquitto


def connect(factory, user, **changes):
    settings = factory.tls | {"username": user, "password_file": factory.folder / "password"} | changes
    connection = Connection(MqttSettings(**settings), f"test-{user}", "5")
    connection.open()
    return connection


def may_publish(connection, topic):
    connection.publish(topic, "")
    return wait_until(lambda: connection.receive(1))[0].refusal is None


def test_a_station_works_over_tls_with_a_systemd_credential(daemon, factory, tmp_path):
    (tmp_path / "mqtt-password").write_text(PASSWORD)
    mes = Mes(factory.subscribe(login=("mes", PASSWORD)))
    daemon(mqtt=factory.tls).start(env={"CREDENTIALS_DIRECTORY": str(tmp_path)})
    mes.wait_ready()
    assert mes.hears.wait_for("verdict", cycle=mes.build("secured"))["result"] == "pass"
    assert mes.wait_ready()["mqtt"]["refused"] == {}


def test_a_client_certificate_can_stand_for_the_login(daemon, factory, good_clip):
    factory.restart("require_certificate true", "use_identity_as_username true")
    subscriber = factory.subscribe(login=("mes", PASSWORD))
    with pytest.raises(OSError, match="client certificate"):
        connect(factory, "st1")
    identity = {"cert_file": factory.folder / "st1.crt", "key_file": factory.folder / "st1.key"}
    daemon(good_clip, mqtt=factory.tls | identity).start().wait()
    assert subscriber.wait_for("verdict")["result"] == "pass"


def test_a_broker_that_cannot_prove_its_name_is_not_trusted(factory):
    other_name = factory.tls["url"].replace("127.0.0.1", "localhost")
    for changes in [{"ca_file": factory.folder / "other-ca.crt"}, {"ca_file": None}, {"url": other_name}]:
        with pytest.raises(OSError, match=r"certificate is not trusted \(.+\); check the CA file"):
            connect(factory, "st1", **changes)


def test_tls_on_a_plain_port_is_named(factory):
    with pytest.raises(OSError, match=r"TLS handshake failed .* the broker's TLS port"):
        connect(factory, "st1", url=f"mqtts://127.0.0.1:{factory.port}")


def test_watch_and_the_python_example_work_with_the_example_broker(daemon, factory, listen):
    mes, password = Mes(factory.subscribe(login=("mes", PASSWORD))), factory.folder / "password"
    station = daemon(mqtt=factory.tls | {"password_file": password}).start()
    watch = listen(sys.executable, "-m", "prego_edge", "watch", station.config)
    example = [sys.executable, EXAMPLE.parent / "subscriber.py", *factory.tls["url"][8:].split(":")]
    example += ["--ca-file", factory.tls["ca_file"]]
    display = listen(*example, "--username", "display", "--password-file", password)
    stranger = listen(*example)
    wait_until(lambda: "st1" in watch() and "connected" in display())
    mes.build("SN-9")
    wait_until(lambda: "SN-9: pass" in watch() and "SN-9 pass" in display())
    wait_until(lambda: stranger() == "the broker refused the connection: Not authorized\n")


def test_the_example_acl_keeps_each_to_its_own_topics(factory):
    topics = ["prego/st1/verdict", "prego/st1/shadow/verdict", "prego/st2/verdict", "prego/st2/command"]
    allowed = {}
    for user in ("st1", "mes", "display"):
        connection = connect(factory, user)
        allowed[user] = [topic for topic in topics if may_publish(connection, topic)]
        connection.close()
    assert allowed == {"st1": topics[:2], "mes": ["prego/st2/command"], "display": []}


def test_the_example_acl_moves_to_another_prefix_as_its_readme_says(factory):
    command = re.search(r"^sed -i .*", (EXAMPLE.parent / "README.md").read_text(), re.MULTILINE)[0]
    subprocess.run(command.replace("mosquitto/", ""), shell=True, check=True, cwd=factory.folder)
    factory.restart()
    with closing(connect(factory, "st1")) as connection:
        topics = ["acme/plant1/prego/st1/verdict", "acme/plant1/prego/st2/verdict", "prego/st1/verdict"]
        assert [may_publish(connection, topic) for topic in topics] == [True, False, False]


def assert_no_password(*texts):
    assert not [form for form in FORMS for text in texts if form in text]


@pytest.mark.parametrize("spelling", [PASSWORD, quote(PASSWORD, safe="")])
def test_no_password_shows_when_camera_and_broker_turn_it_down(daemon, factory, spelling, tmp_path):
    subscriber, notify = factory.subscribe(login=("mes", PASSWORD)), NotifySocket()
    broker = factory.tls | {"url": factory.tls["url"].replace("//", f"//st2:{spelling}@")}
    station = daemon(f"rtsp://admin:{spelling}@127.0.0.1:{free_port()}/camera", station="st2", mqtt=broker)
    station.start(env=notify.environment())
    wait_until(lambda: "Not authorized" in station.log() and "camera" in station.log())

    subprocess.run(
        ["mosquitto_passwd", "-b", factory.folder / "passwords", "st2", unquote(spelling)], check=True
    )
    factory.restart()
    subscriber.wait_for("status", lambda status: "camera" in status["problems"])
    station.stop()
    assert_no_password(station.log(), str(notify.messages), str(subscriber.messages))


def test_no_password_shows_in_a_traceback(daemon):
    fault = (
        "from prego_edge.daemon.station import Station\n"
        "Station.look = lambda station: int(station._config.camera.source)"
    )
    station = daemon(f"rtsp://admin:{PASSWORD}@127.0.0.1:{free_port()}/camera").start(fault)
    assert station.process.wait(60) == 1
    assert "ValueError" in station.log()
    assert_no_password(station.log())


@pytest.mark.parametrize(
    "lines",
    [
        f"camera: {{source: 'rstp://a:{PASSWORD}@127.0.0.1/'}}\nmqtt: {{url: 'mqtt://127.0.0.1:1'}}",
        f"camera: {{source: a.mp4}}\nmqtt: {{url: 'mqqt://a:{PASSWORD}@127.0.0.1'}}",
        f"camera: {{source: a.mp4}}\nmqtt: {{url: 'mqtt://127.0.0.1:1', password: '{PASSWORD}'}}",
        f"camera: {{source: a.mp4}}\nmqtt: {{url:mqtt://a:{PASSWORD}@127.0.0.1:1}}",
    ],
)
def test_no_password_shows_in_a_config_error(tmp_path, lines):
    (tmp_path / "edge.yaml").write_text(f"station: a\nbundle: b\n{lines}\n")
    assert_no_password(refusal(edge, "run", "--config", tmp_path / "edge.yaml"))


@given(st.text("abcXYZ019!@%:+ &=ü", min_size=1))
def test_a_password_in_an_address_is_masked_however_it_is_encoded(tail):
    password = f"Secret{tail}"
    secrets.hide_in_url(f"rtsp://admin:{quote(password, safe='')}@camera/")
    for form in (password, quote(password), quote(password, safe="")):
        assert "Secret" not in secrets.mask(f"401 for {form} at the camera")


@pytest.fixture
def gateway(factory):
    """A TLS WebSocket proxy before the broker, as a plant's firewall may require. It serves one path."""
    from websockets.sync.server import serve

    def relay(client):
        with socket.create_connection(("127.0.0.1", factory.port)) as broker, suppress(Exception):

            def downstream():
                with suppress(Exception):
                    while data := broker.recv(65536):
                        client.send(data)

            threading.Thread(target=downstream, daemon=True).start()
            for data in client:
                broker.sendall(data)

    def route(client, request):
        return None if request.path == "/plant/mqtt?site=1" else client.respond(404, "")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(factory.folder / "broker.crt", factory.folder / "broker.key")
    with serve(relay, "127.0.0.1", 0, ssl=context, subprotocols=["mqtt"], process_request=route) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"wss://127.0.0.1:{server.socket.getsockname()[1]}"


def test_mqtt_5_works_over_secure_websockets(daemon, factory, gateway):
    with pytest.raises(OSError, match="no WebSocket answers there; check the url's port and path"):
        connect(factory, "st1", url=gateway)
    mes = Mes(factory.subscribe(login=("mes", PASSWORD)))
    login = {"url": f"{gateway}/plant/mqtt?site=1", "password_file": factory.folder / "password"}
    station = daemon(mqtt=factory.tls | login).start()
    assert mes.wait_ready()["mqtt"]["protocol"] == "5"
    assert mes.hears.wait_for("verdict", cycle=mes.build("SN-1"))["result"] == "pass"
    station.stop()
