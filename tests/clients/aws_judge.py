"""Says what AWS's own libraries make of the same keys, request and time.

Each line of stdin is a question in JSON, and gets one line on stdout.
"""

import json
import sys
from datetime import datetime
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qsl

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import EnvProvider


def authorization(keys: EnvProvider, question: dict[str, Any]) -> str:
    # The services decode a query and encode it again, as botocore does with `params`.
    url, _, query = question["url"].partition("?")
    request = AWSRequest(
        method=question["method"],
        url=url,
        params=parse_qsl(query, keep_blank_values=True),
        headers=question["headers"],
        data=question["body"].encode(),
    )
    SigV4Auth(keys.load(), question["service"], question["region"]).add_auth(request)
    return str(request.headers["Authorization"])


def msk_token(keys: EnvProvider, question: dict[str, Any]) -> str:
    with patch.object(MSKAuthTokenProvider, "__get_user_agent__", return_value=question["user_agent"]):
        token, _ = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(question["region"], keys)
    return str(token)


def main() -> None:
    for line in sys.stdin:
        question = json.loads(line)
        answer = {"authorization": authorization, "msk_token": msk_token}[question["wanted"]]
        time = datetime.strptime(question["time"], "%Y%m%dT%H%M%S%z")
        with patch("botocore.auth.get_current_datetime", return_value=time):
            print(answer(EnvProvider(environ=question["keys"]), question), flush=True)


if __name__ == "__main__":
    main()
