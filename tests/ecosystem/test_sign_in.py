"""Key sets and access tokens from joserfc, with the fields that each provider's documentation shows."""

import json
import re
import time

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, OKPKey, RSAKey

from endpoint import endpoint
from processes import SECKILL, Process
from service import http

SIGNING, ENCRYPTING = RSAKey.generate_key(2048), RSAKey.generate_key(2048)
OTHER_KINDS = {"ES256": ECKey.generate_key("P-256"), "ES384": ECKey.generate_key("P-384")}
OTHER_KINDS |= {"EdDSA": OKPKey.generate_key("Ed25519"), "PS256": RSAKey.generate_key(2048)}
SHARED = OctKey.generate_key(256)
CERTIFICATE = {"x5c": ["MIIC+DCCAeCgAwIBAgIJ"], "x5t": "NjVBRjY5MDlCMUIwNzU4"}

PROVIDERS = {
    "Auth0": (
        ["--jwt-audience", "https://sale.example", "--jwt-priority-claim", "https://shop.example/tiers=gold"],
        {"iss": "https://shop.eu.auth0.example/", "sub": "auth0|65f1", "azp": "app", "scope": "openid profile"}
        | {"aud": ["https://sale.example", "https://shop.eu.auth0.example/userinfo"]},
        {"https://shop.example/tiers": ["gold"]},
    ),
    "Keycloak": (
        ["--jwt-audience", "account", "--jwt-priority-claim", "realm_access.roles=gold"],
        {"iss": "https://id.example/realms/shop", "sub": "f3b1c2d4-0000-4000-8000-1234567890ab", "aud": "account"}
        | {"typ": "Bearer", "azp": "app", "realm_access": {"roles": ["offline_access"]}},
        {"realm_access": {"roles": ["offline_access", "gold"]}},
    ),
    "Cognito": (
        ["--jwt-client-id", "1example23456789", "--jwt-priority-claim", "cognito:groups=gold"],
        {"iss": "https://cognito-idp.example/eu-west-1_abc", "sub": "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"}
        | {"client_id": "1example23456789", "token_use": "access", "username": "ann"},
        {"cognito:groups": ["gold"]},
    ),
}


def key_set() -> bytes:
    keys = [
        ENCRYPTING.as_dict(private=False, kid="enc", use="enc", alg="RSA-OAEP", **CERTIFICATE),
        SIGNING.as_dict(private=False, kid="abcd+EXAMPLE/1=", use="sig", alg="RS256", **CERTIFICATE),
        SHARED.as_dict(kid="shared", alg="HS256"),
        {"kty": "AKP", "kid": "newer", "alg": "ML-DSA-44", "pub": "AAAA"},
        *(key.as_dict(private=False, kid=name, alg=name) for name, key in OTHER_KINDS.items()),
    ]
    return json.dumps({"keys": keys}).encode()


@pytest.mark.filterwarnings("ignore:EdDSA is deprecated")
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_providers_buyers_are_let_in_and_nobody_else(demo, tmp_path, provider):
    flags, claims, of_a_member = PROVIDERS[provider]
    product = demo.create(stock=0, limit_per_user=1, line={"entries_per_user": 10})
    with endpoint(lambda *_: key_set()) as keys:
        fixed = ["--redis", demo.redis, "--listen", "127.0.0.1:0", "--jwt-jwks", keys, "--jwt-issuer", claims["iss"]]
        service = Process([SECKILL, "serve", *fixed, *flags], tmp_path, {"SECKILL_ADMIN_TOKEN": demo.token})
        service.wait_for("its keys", lambda: "provider's keys" in service.log())
        url = service.wait_for("its address", lambda: re.search(r"Listening on (\S+)\n", service.log()))[1]

        def enter(key=SIGNING, alg="RS256", kid="abcd+EXAMPLE/1=", **other):
            all_claims = claims | {"exp": int(time.time()) + 300, "iat": int(time.time())} | other
            token = jwt.encode({"alg": alg, "kid": kid}, all_claims, key, algorithms=[alg])
            return http.post(
                f"{url}/purchase", json={"product_id": product}, headers={"Authorization": f"Bearer {token}"}
            )

        entry = enter().json()
        assert (entry["user_id"], entry.get("priority")) == (claims["sub"], None)
        assert enter(**of_a_member).json()["priority"] is True
        assert [enter(key, name, name).status_code for name, key in OTHER_KINDS.items()] == [202] * 4
        strangers = [
            enter(iss="https://other.example/"),
            enter(aud="other", client_id="other"),
            enter(ENCRYPTING, kid="enc"),
            enter(ENCRYPTING),
            enter(SHARED, "HS256", "shared"),
            enter(alg="PS256"),
        ]
        assert [answer.status_code for answer in strangers] == [401] * 6
        assert service.stop() == 0
