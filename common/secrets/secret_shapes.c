#include "common/secrets/secret_shapes.h"

#include "common/base/ascii.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *const key_prefixes[] = {
    "ghp_",      "gho_",           "ghs_",   "ghu_",     "ghr_",     "github_pat_", "glpat-",
    "glrt-",     "gldt-",          "xoxb-",  "xoxp-",    "xoxa-",    "xoxs-",       "xapp-",
    "sk-ant-",   "sk-proj-",       "sk-or-", "sk_live_", "sk_test_", "rk_live_",    "gsk_",
    "wandb_v1_", "AIza",           "ya29.",  "GOCSPX-",  "nvapi-",   "pplx-",       "dckr_pat_",
    "api_org_",  "lsv2_",          "whsec_", "tskey-",   "shpat_",   "dop_v1_",     "hvs.",
    "tvly-",     "AGE-SECRET-KEY-"};
/* Ordinary names start so too, such as hf_finetune.py. */
static const char *const shared_prefixes[] = {"hf_",  "sk-",  "sk_", "AKIA",  "ASIA",
                                              "eyJ",  "dapi", "r8_", "xai-",  "pypi-",
                                              "npm_", "key-", "SG.", "local-"};

static const char *const file_endings[] = {".py",  ".sh",   ".json", ".jsonl", ".yaml",
                                           ".yml", ".toml", ".txt",  ".csv",   ".pem",
                                           ".crt", ".pub",  ".env",  ".pt"};

/* As in the name of a run, lr1e4bs32. */
static const char abbreviations[] = "lr bs wd ep fp bf tp pp dp mb gpt cnn rnn mlp sft lstm llm "
                                    "GPT CNN MLP LLM MLM LM VL VAE ASR Moe Qwen";

enum {
    KEY_LENGTH_MIN = 20,
    KEY_RUN_MIN = 16,
    KEY_RUN_CERTAIN = 28,
    RANDOM_RUN_MIN = 20,
    LONG_RUN = 32,
    ODD_RUN_MIN = 6,
    ULID_LENGTH = 26,
    SHORT_NUMBER_MAX = 3,
};

struct census {
    size_t lower, upper, digits, hex, others, repeats;
};

static struct census census_of(struct span text) {
    struct census census = {0};
    for (size_t i = 0; i < text.length; i++) {
        const char c = text.at[i];
        census.lower += is_small(c);
        census.upper += is_capital(c);
        census.digits += is_digit(c);
        census.hex += is_among(c, DIGITS "abcdefABCDEF");
        census.others += !is_letter_or_digit(c);
        census.repeats += i && text.at[i] == text.at[i - 1];
    }
    return census;
}

static size_t count_while(const char *at, const char *end, bool (*is_wanted)(char)) {
    size_t count = 0;
    while (at + count < end && is_wanted(at[count]))
        count++;
    return count;
}

/* Of the number, the word or the capitals at the start: "Res", "Net", "50", "XL". */
static size_t piece_length(const char *at, const char *end) {
    size_t capitals = count_while(at, end, is_capital);
    size_t small = count_while(at + capitals, end, is_small);
    if (capitals > 1)
        return capitals - (small > 0);
    size_t length = capitals + small ? capitals + small : count_while(at, end, is_digit);
    return length ? length : 1;
}

/* For each letter, those that often follow it in English. A third of all pairs are here. */
static const char *const followers['z' - 'a' + 1] = {"bcdgiklmnprstuvxy",
                                                     "aeilorsu",
                                                     "acehiklortu",
                                                     "adeiosu",
                                                     "acdefgilmnpqrstvwx",
                                                     "aefilortu",
                                                     "aehilnrsu",
                                                     "aeiort",
                                                     "abcdefglmnoprstvz",
                                                     "o",
                                                     "eis",
                                                     "adeilmostuy",
                                                     "abeimopsu",
                                                     "acdefgiknostuv",
                                                     "abcdfgiklmnoprstuvw",
                                                     "aehiloprstu",
                                                     "u",
                                                     "acdegikmnoprstuy",
                                                     "acehiklopstuy",
                                                     "acehilorstuy",
                                                     "abcdeilmnprst",
                                                     "aei",
                                                     "aeio",
                                                     "ipt",
                                                     "p",
                                                     "ae"};

static bool is_like_word(struct span word) {
    size_t odd_pairs = 0;
    for (size_t i = 1; i < word.length; i++) {
        unsigned first = (unsigned)small_letter(word.at[i - 1]) - 'a';
        odd_pairs += first >= COUNT_OF(followers) ||
                     !is_among((char)small_letter(word.at[i]), followers[first]);
    }
    if (word.length < 3)
        return false;
    /* A capital and a row of small letters is rare in random text, and common in names. */
    bool is_capitalized = is_capital(word.at[0]) && is_small(word.at[1]);
    return odd_pairs <= word.length / (is_capitalized ? 4 : 6);
}

/* Whether much of it is words, and the numbers that follow them. */
static bool is_wordy(struct span text) {
    const char *end = text.at + text.length;
    size_t in_words = 0;
    bool follows_word = false;
    for (struct span piece = {text.at, 0}; (piece.at += piece.length) < end;) {
        piece.length = piece_length(piece.at, end);
        bool is_word =
            is_letter(*piece.at) && (is_like_word(piece) || span_in(piece, abbreviations));
        if (is_word || (follows_word && !is_letter(*piece.at)))
            in_words += piece.length;
        follows_word = is_word;
    }
    return in_words * 5 >= text.length * 2;
}

/* The next run of letters and digits after `run`, inside `text`. */
static bool next_run(struct span text, struct span *run) {
    const char *end = text.at + text.length, *at = run->at + run->length;
    while (at < end && !is_letter_or_digit(*at))
        at++;
    *run = (struct span){at, count_while(at, end, is_letter_or_digit)};
    return run->length > 0;
}

static enum secret_shape shape_of_run(struct span run) {
    if (run.length < RANDOM_RUN_MIN)
        return SHAPE_PLAIN;
    struct census census = census_of(run);
    size_t letters = census.lower + census.upper;
    if (census.hex * 10 >= run.length * 9)
        return letters && census.digits && run.length >= LONG_RUN ? SHAPE_HEX : SHAPE_PLAIN;
    if (letters * 5 < run.length * 2 || census.repeats * 2 > run.length || is_wordy(run))
        return SHAPE_PLAIN;
    if (census.lower && census.upper)
        return SHAPE_RANDOM;
    bool is_ulid = run.length == ULID_LENGTH && text_starts_with(run.at, "01");
    return !is_ulid && census.digits ? SHAPE_ONE_CASE : SHAPE_PLAIN;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (*text == *prefixes[i] && text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

enum secret_shape secret_shape_of(struct span name) {
    enum secret_shape worst = SHAPE_PLAIN;
    bool has_prefix = false;
    for (struct span run = {name.at, 0}; name.length >= KEY_LENGTH_MIN && next_run(name, &run);) {
        if (name.at + name.length - run.at >= KEY_LENGTH_MIN &&
            starts_with_any(run.at, key_prefixes, COUNT_OF(key_prefixes)))
            return SHAPE_KEY;
        has_prefix |= starts_with_any(run.at, shared_prefixes, COUNT_OF(shared_prefixes));
        if (has_prefix && run.length >= KEY_RUN_MIN &&
            (run.length >= KEY_RUN_CERTAIN || !is_wordy(run) || !census_of(run).lower))
            return SHAPE_KEY;
        enum secret_shape own = shape_of_run(run);
        worst = own > worst ? own : worst;
    }
    return worst;
}

bool secret_is_base64(struct span text) {
    /* It has two alphabets, and no text mixes them. */
    if (text.length <= RANDOM_RUN_MIN || (span_has(text, "+/") && span_has(text, "-_")))
        return false;
    struct census census = census_of(text);
    size_t signs_max = text.length < LONG_RUN ? 1 : text.length / 6;
    return census.others && census.others <= signs_max && census.upper * 6 >= text.length &&
           census.lower * 6 >= text.length && !is_wordy(text);
}

static bool is_made_of(struct span text, const char *characters) {
    for (size_t i = 0; i < text.length; i++)
        if (!is_among(text.at[i], characters))
            return false;
    return true;
}

static bool is_word_among(struct span value, const char *words) {
    char lower[8];
    for (size_t i = 0; i < value.length && i < sizeof lower; i++)
        lower[i] = (char)small_letter(value.at[i]);
    return value.length <= sizeof lower && span_in((struct span){lower, value.length}, words);
}

/* $HF_TOKEN, ${oc.env:HF_TOKEN}, $(cat file) and os.environ[...] only say where a secret is. */
static bool is_reference(struct span value) {
    static const char *const lookups[] = {"os.environ", "os.getenv", "random.", "jax.random."};
    if (*value.at != '$' || value.length < 2)
        return starts_with_any(value.at, lookups, COUNT_OF(lookups));
    struct span rest = {value.at + 1, value.length - 1};
    if (*rest.at == '{')
        return is_made_of(rest, SECRET_NAME_CHARACTERS "{:}") && !memchr(rest.at, '-', rest.length);
    return text_starts_with(rest.at, "(cat ") || is_made_of(rest, CAPITALS "_");
}

static bool is_path(struct span value) {
    for (size_t i = 0; i < COUNT_OF(file_endings); i++) {
        size_t length = strlen(file_endings[i]);
        if (value.length > length &&
            memcmp(value.at + value.length - length, file_endings[i], length) == 0)
            return is_made_of(value, SECRET_NAME_CHARACTERS "/~");
    }
    size_t start = count_while(value.at, value.at + value.length, is_punctuation);
    return memchr(value.at, '/', start) && is_made_of(value, SECRET_NAME_CHARACTERS "/~:") &&
           census_of(value).upper * 5 <= value.length;
}

/* 2, 0.5, 1e-3 and v2, but not 1234. */
static bool is_small_number(struct span value) {
    struct census census = census_of(value);
    return is_made_of(value, DIGITS ".-ev") && census.digits && census.lower <= 1 &&
           census.digits <= SHORT_NUMBER_MAX * (census.others + 1) && census.others <= 2;
}

/* </s>, [PAD] and punctuation. */
static bool is_special_token(struct span value) {
    char last = value.at[value.length - 1];
    return (*value.at == '<' && last == '>') ||
           (value.length <= 2 && census_of(value).others && !is_among(*value.at, "([{")) ||
           (*value.at == '[' && is_made_of(value, CAPITALS "[_]"));
}

static bool looks_odd(struct span value) {
    for (struct span run = {value.at, 0}; next_run(value, &run);) {
        struct census census = census_of(run);
        int kinds = (census.lower > 0) + (census.upper > 0) + (census.digits > 0);
        if (run.length >= (kinds == 3 ? 1U : 2U) * ODD_RUN_MIN && kinds > 1 &&
            census.digits + 2 < run.length && !is_wordy(run))
            return true;
    }
    return false;
}

/* bob:password or bob%password, but not 1000:1000, $UID:$GID or a URL. */
static bool has_password(struct span value) {
    const char *colon = memchr(value.at, ':', value.length);
    if (!colon && !(colon = memchr(value.at, '%', value.length)))
        return false;
    struct span rest = {colon + 1, value.length - (size_t)(colon + 1 - value.at)};
    bool is_group = is_made_of(value, DIGITS ":") || text_starts_with(value.at, "$(");
    return rest.length && !is_group && !is_reference(rest) && !text_starts_with(colon, "://") &&
           !text_starts_with(rest.at, SECRET_MASK);
}

bool secret_is_ordinary(struct span value, enum suspicion suspicion) {
    if (suspicion < ACCOUNT || !value.length || span_in(value, SECRET_MASK) || is_reference(value))
        return true;
    if (suspicion == ACCOUNT)
        return !has_password(value);
    if (is_word_among(value, "true false none null yes no 0 1 bearer basic") || is_path(value))
        return true;
    if (suspicion == SURE)
        return false;
    const char *sign = memchr(value.at, '=', value.length);
    const struct span setting =
        sign ? (struct span){sign + 1, value.length - (size_t)(sign + 1 - value.at)} : value;
    return is_small_number(value) || is_special_token(value) || secret_is_everyday(setting) ||
           (suspicion == SLIGHT && !looks_odd(value));
}
