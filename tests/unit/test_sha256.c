/* SHA-256 against the examples of its standard. */
#include "sandbox.h"

#include <string.h>

#include "base/sha256.h"

static void assert_digest(const char *piece, int repeats, const char *expected) {
    Sha256 hash = sha256_start();
    while (repeats--) sha256_add(&hash, piece, strlen(piece));
    const Digest digest = sha256_finish(&hash);
    assert_string_equal(digest.hex, expected);
}

static void known_digests(void **state) {
    (void)state;
    assert_digest("", 1, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    assert_digest("abc", 1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_digest("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1,
                  "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    assert_digest("aaaaaaaaaa", 100000, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(known_digests)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
