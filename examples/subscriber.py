"""Print each live mistake and each verdict of every station, once.

pip install paho-mqtt
python subscriber.py HOST [PORT] [--topic-prefix PREFIX]
    [--ca-file FILE] [--username NAME --password-file FILE]
"""

import argparse
import json
import sys
from collections import deque
from pathlib import Path

from paho.mqtt import client as mqtt

seen = deque(maxlen=10_000)


def on_connect(client, userdata, flags, reason, properties):
    if reason.is_failure:
        sys.exit(f"the broker refused the connection: {reason}")
    client.subscribe([(f"{args.topic_prefix}/+/{kind}", 1) for kind in ("mistake", "verdict")])
    print("connected:", reason, flush=True)


def on_message(client, userdata, message):
    event = json.loads(message.payload)
    if event["id"] in seen:  # delivery is at least once
        return
    seen.append(event["id"])
    if event["type"] == "verdict":  # counts however late it comes
        print(event["station"], event["serial"] or event["cycle"], event["result"], flush=True)
    elif not event["late"]:  # an old mistake should light no lamp
        print(event["station"], event["message"], event.get("advice", ""), flush=True)


parser = argparse.ArgumentParser()
parser.add_argument("host")
parser.add_argument("port", type=int, nargs="?", help="default: 1883, or 8883 with --ca-file")
parser.add_argument("--ca-file", help="use TLS, and trust this authority")
parser.add_argument("--topic-prefix", default="prego")
parser.add_argument("--username")
parser.add_argument("--password-file", type=Path)
args = parser.parse_args()

# With a lasting session, the broker keeps events while this program is down.
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "prego-example", clean_session=False)
client.on_connect, client.on_message = on_connect, on_message
try:
    if args.ca_file:
        client.tls_set(args.ca_file)
    client.username_pw_set(args.username, args.password_file and args.password_file.read_text().rstrip("\n"))
    client.connect(args.host, args.port or (8883 if args.ca_file else 1883))
except OSError as error:
    sys.exit(f"cannot connect to {args.host}: {error}")
client.loop_forever()
