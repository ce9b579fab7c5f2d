#include "common/secrets/secret_names.h"

#include "common/base/ascii.h"

/* A word that holds one of these names a secret. */
static const char *const sure_stems[] = {"password",   "passwd",     "passphrase",   "passcode",
                                         "secret",     "credential", "apikey",       "accesskey",
                                         "privatekey", "webhook",    "authorization"};

/* These have other meanings too, so the word before them decides. The first list also counts at a
 * word's end, as in PGPASS. */
static const char *const telling_ends[] = {"token", "key",    "pass",   "pwd",   "auth",
                                           "jwt",   "bearer", "cookie", "creds", "signature"};
static const char telling_words[] = "pw psw pswd pat sig sas otp totp pin tok cred hmac sessionid";
static const char telling_plurals[] = "tokens keys cookies";

static const char services[] =
    "access account admin anthropic api app auth aws azure bearer bot client comet database db "
    "deploy encryption gcp gh git github gitlab hf hub huggingface ldap license licence master "
    "mlflow mongo mysql neptune ngc oauth openai pg postgres priv private proxy redis refresh "
    "registry root security service signing slack smtp ssh storage subscription vault wandb";

static const char everyday[] =
    "acc accuracy action added answer attention attn audio auto axis backward band bash batch "
    "begin best blank bod bos box bpe break by byte cache caption cell char chat checkpoint "
    "chosen ckpt class classifier cls code col column com completion cond config content context "
    "conversation conversations cpu data dataloader dataset decoder default delimiter depth dict "
    "doc document don embed embedding empty encoder end entity eod eol eos eot epoch eval feature "
    "features field fill filter fim final first float foreign forward frame fused fusion gold gpu "
    "graph group hash high history hot id ids idx ignore image images img index initializer input "
    "inputs instance instruction int item join jpg json keypoint label labels lambda last latent "
    "layer len length line logits lookup loss low lr mask max mean media message messages meta "
    "metadata metric middle min modality model module mon monitor multi n name new next noise npy "
    "num obs observation one output outputs pad padding param partition patch per placeholder png "
    "pos pre pred prediction prefix previous primary prng prompt public python query question "
    "random reference register rejected response result reward rng row sample score second seed "
    "sentence sep separator seq sequence serving sh shard single sink sort sos source space "
    "speaker special split src start state step stop str subword suffix summary sur system target "
    "task test text tgt think tile time timestamp tool top torchrun total train trigger tur turn "
    "two txt type unk unknown user val valid validation value video vision vocab wav weight word "
    "x y";

/* After a telling word: the value is the secret still, as in DB_PASS_PROD. */
static const char fillers[] =
    "base b ci content data dev header hex live main new old plain prod "
    "production raw read ro rw stage staging str string test val value write";

/* After a telling word: the value only says something about the secret, or there is none. */
static const char descriptors[] =
    "backend budget cfg classification column count dim dims dir dropout enabled env expiry field "
    "file filename folder format heads ids index json len length level limit list loss manager "
    "memory method mixer mode model name names path pattern policy prefix prob prompt provider py "
    "rate ratio required sh size source stdin store strategy timeout toml ttl txt type user "
    "username var weight yaml yml";

static const char identifiers[] =
    "base baseline branch checkout checkpoint checksum ckpt commit dataset digest dir etag "
    "experiment fingerprint from group guid hard hash id ids job md model name parent path ref "
    "resume rev revision run seed sha snapshot sweep tag task uid uuid version";

enum { WORDS_MAX = 8, WORD_SIZE = 48, NAME_LENGTH_MAX = 128 };

/* A name's last words, in lower case, the last one first. Those that it lacks are empty. */
struct words {
    char text[WORDS_MAX + 1][WORD_SIZE];
    size_t count;
};

bool span_has(struct span span, const char *characters) {
    for (size_t i = 0; i < span.length; i++)
        if (is_among(span.at[i], characters))
            return true;
    return false;
}

/* Between at[-1] and at[0], as in hubToken and APIToken. */
static bool is_hump(const char *at) {
    return is_capital(at[0]) && (is_small(at[-1]) || is_small(at[1]));
}

static void split(struct span name, struct words *words) {
    const char *end = name.at + name.length;
    const char *first = name.length > NAME_LENGTH_MAX ? end - NAME_LENGTH_MAX : name.at;
    for (words->count = 0; words->count < WORDS_MAX; words->count++) {
        while (end > first && !is_letter(end[-1]))
            end--;
        if (end == first)
            break;
        const char *start = end - 1;
        while (start > first && is_letter(start[-1]) && !is_hump(start) &&
               end - start < WORD_SIZE - 1)
            start--;
        char *word = words->text[words->count];
        for (const char *at = start; at < end; at++)
            *word++ = (char)small_letter(*at);
        *word = '\0';
        end = start;
    }
    words->text[words->count][0] = '\0';
}

static struct span whole(const char *word) {
    return (struct span){word, strlen(word)};
}

static enum suspicion judge_qualifier(struct span qualifier) {
    if (span_in(qualifier, services))
        return SURE;
    return span_in(qualifier, everyday) && !span_in(qualifier, "x id user test") ? SLIGHT : LIKELY;
}

static enum suspicion judge_word(const char *word, const char *before) {
    for (size_t i = 0; i < COUNT_OF(sure_stems); i++)
        if (strstr(word, sure_stems[i]))
            return SURE;
    for (size_t i = 0; i < COUNT_OF(telling_ends); i++) {
        if (!text_ends_with(word, telling_ends[i]))
            continue;
        struct span joined = {word, strlen(word) - strlen(telling_ends[i])};
        return judge_qualifier(joined.length ? joined : whole(before));
    }
    if (span_in(whole(word), telling_words))
        return judge_qualifier(whole(before));
    if (span_in(whole(word), telling_plurals))
        return span_in(whole(before), services) ? SURE : SLIGHT;
    if (strcmp(before, "pass") == 0 && span_in(whole(word), "word phrase code"))
        return SURE;
    return span_in(whole(word), "license salt session") ? SLIGHT : HARMLESS;
}

/* A telling word says less when more words follow it. */
static enum suspicion judge_earlier_words(const struct words *words, size_t last) {
    enum suspicion worst = HARMLESS;
    for (size_t i = last + 1; i < words->count; i++) {
        enum suspicion own = judge_word(words->text[i], words->text[i + 1]);
        if (own == SURE || (own == LIKELY && span_in(whole(words->text[i - 1]), services)))
            return LIKELY;
        if (own != HARMLESS)
            worst = SLIGHT;
    }
    return worst;
}

enum suspicion secret_judge_name(struct span name) {
    struct words words;
    split(name, &words);
    if (!words.count)
        return HARMLESS;
    if (words.count > 1 && span_in(whole(words.text[words.count - 1]), "no without"))
        return SLIGHT; /* a switch, with no value */
    if (strcmp(words.text[0], "key") == 0 && span_in(whole(words.text[1]), "experiment run"))
        return IDENTIFIER; /* as some trackers call an id */
    size_t last = 0;
    while (last + 1 < words.count && span_in(whole(words.text[last]), fillers))
        last++;
    enum suspicion own = judge_word(words.text[last], words.text[last + 1]);
    if (own == SURE)
        return SURE;
    if (!span_in(whole(words.text[last]), descriptors)) {
        enum suspicion earlier = judge_earlier_words(&words, last);
        own = earlier > own ? earlier : own;
    }
    if (own != HARMLESS)
        return own;
    struct span ending = whole(words.text[0]);
    return span_in(ending, "u user username login account") ? ACCOUNT
           : span_in(ending, identifiers)                   ? IDENTIFIER
                                                            : HARMLESS;
}

bool secret_name_ends_with(struct span name, const char *list) {
    struct words words;
    split(name, &words);
    return span_in(whole(words.text[0]), list);
}

bool secret_is_everyday(struct span text) {
    struct words words;
    size_t digits = 0;
    for (size_t i = 0; i < text.length; i++) {
        digits += is_digit(text.at[i]);
        if (!is_among(text.at[i], SECRET_NAME_CHARACTERS "/"))
            return false;
    }
    split(text, &words);
    for (size_t i = 0; i < words.count; i++)
        if (!span_in(whole(words.text[i]), everyday))
            return false;
    return words.count && words.count < WORDS_MAX && digits <= 2;
}
