#include "tests/unit/unit.h"

#include "common/secrets.h"

struct example {
    const char *argv[6];
    const char *recorded;
};

static void check(const struct example *examples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct buffer out = {0};
        secrets_mask_command(&out, examples[i].argv);
        assert_string_equal(buffer_text(&out), examples[i].recorded);
        buffer_free(&out);
    }
}

UNIT_TEST(values_of_telling_names_are_masked) {
    static const struct example examples[] = {
        {{"x", "--token", "s", "--lr", "1"}, "x --token *** --lr 1"},
        {{"x", "--api-key=s"}, "x --api-key=***"},
        {{"x", "--password", "-s s"}, "x --password ***"},
        {{"x", "--password=two words"}, "x '--password=***'"},
        {{"x", "--hubToken", "s", "--CLIENT_SECRET_ID", "s"},
         "x --hubToken *** --CLIENT_SECRET_ID ***"},
        {{"env", "WANDB_API_KEY=s", "+logger.token=s;s"},
         "env WANDB_API_KEY=*** '+logger.token=***'"},
        {{"x", "PGPASS=s", "HF_TOKEN_2=s", "--wandbkey", "s"},
         "x PGPASS=*** HF_TOKEN_2=*** --wandbkey ***"},
        {{"x", "--private-key-data", "s", "--jwt", "s"}, "x --private-key-data *** --jwt ***"},
        {{"x", "login", "s", "-u", "me:s"}, "x login *** -u ***"},
        {{"x", "--env=HF_TOKEN=s"}, "x --env=HF_TOKEN=***"},
    };
    check(examples, COUNT_OF(examples));
}

UNIT_TEST(secrets_inside_an_argument_are_masked) {
    static const struct example examples[] = {
        {{"sh", "-c", "export HF_TOKEN=s; x --key \"s s\" --lr 1"},
         "sh -c 'export HF_TOKEN=***; x --key *** --lr 1'"},
        {{"x", "{\"api_key\": \"s\", \"lr\": 1}"}, "x '{\"api_key\": ***, \"lr\": 1}'"},
        {{"x", "Authorization: Bearer s"}, "x 'Authorization: ***'"},
        {{"x", "Cookie: a=s; b=s"}, "x 'Cookie: ***'"},
        {{"x", "{\"token\": [\"s\", \"s\"]}"}, "x '{\"token\": ***}'"},
        {{"x", "wandb login s && y", "me:s@host/a"}, "x 'wandb login *** && y' me:***@host/a"},
        {{"x", "db://me:s/@s@host/a"}, "x db://***@host/a"},
        {{"x", "http://host/a?X-Amz-Signature=s&b=1"}, "x 'http://host/a?X-Amz-Signature=***&b=1'"},
        {{"x", "hf_aaaaaaaaaaaaaaaaaaaa0000"}, "x ***"},
        {{"x", "--with=sk-proj-aaaaaaaaaaaaaaaa0000"}, "x --with=***"},
    };
    check(examples, COUNT_OF(examples));
}

UNIT_TEST(ordinary_arguments_are_kept) {
    static const struct example examples[] = {
        {{"x", "--tokenizer", "gpt2", "--max-tokens=5", "--key_dim=8"},
         "x --tokenizer gpt2 --max-tokens=5 --key_dim=8"},
        {{"x", "--use-auth-token", "--lr", "1"}, "x --use-auth-token --lr 1"},
        {{"x", "hf_finetune_language_model.py", "token"}, "x hf_finetune_language_model.py token"},
        {{"python", "-u", "x.py", "--pad_token_id", "0"}, "python -u x.py --pad_token_id 0"},
        {{"x", "s3://bucket/model@v2"}, "x s3://bucket/model@v2"},
        {{"x", "", "it's", "--token"}, "x '' 'it'\\''s' --token"},
    };
    check(examples, COUNT_OF(examples));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_telling_names_are_masked),
        cmocka_unit_test(secrets_inside_an_argument_are_masked),
        cmocka_unit_test(ordinary_arguments_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
