#include "common/secrets/secret_words.h"

#include "common/base/ascii.h"

#define LOGIN_FLAGS "-p -P -k -t -w"

static const struct {
    const char *programs, *flags;
} password_flags[] = {
    {"sshpass mysql mysqldump mysqladmin mariadb mongo mongosh mongodump mongorestore 7z 7za unrar "
     "rar cypher-shell",
     "-p"},
    {"zip unzip sqlcmd ipmitool mosquitto_pub mosquitto_sub", "-P"},
    {"redis-cli", "-a"},
    {"ldapsearch", "-w"},
    {"openssl", "-k -K"},
    {"curl", "-b"},
};

static const char logins[] = "login signin authenticate authtoken";
static const char subcommands[] = "login logout generic create get set list status token whoami";
/* After one of these, "login" is a subcommand even in the middle of a text. */
static const char tools[] = "auth az comet docker gh hf helm ngc npm oc podman registry skopeo "
                            "swanlab vault wandb modelscope apptainer singularity oras";
static const char login_settings[] =
    "-u -h -s -n --user --username --host --hostname --server --url --registry --region --profile "
    "--tenant --email --entity --name --method --scope";
/* The word after one of these names a variable to pass on, and no value follows. */
static const char variable_options[] = "-e -x -u --env --export unset export";

enum { PIPE_REACH = 256 };

struct span secret_word_name(const char *word) {
    const char *at = word + (*word == '\\');
    at += is_among(*at, SECRET_QUOTES);
    size_t length = strspn(at, SECRET_NAME_CHARACTERS "/");
    const char *after = at + length + (at[length] == '\\');
    after += is_among(*after, SECRET_QUOTES);
    return (struct span){at, !*after || is_among(*after, SECRET_BLANKS ",(") ? length : 0};
}

/* registry.example.org, localhost:5000 or a URL. */
static bool is_server(const char *word) {
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    if (text_starts_with(word + length, "://") || text_starts_with(word, "localhost"))
        return true;
    const char *dot = memrchr(word, '.', length);
    return dot && word + length - dot <= 4 &&
           (!word[length] || is_among(word[length], SECRET_BLANKS SECRET_QUOTES ":/;"));
}

static bool is_keyword_argument(const char *word) {
    size_t length = strspn(word, SECRET_NAME_CHARACTERS);
    return word[length] == '=' && word[length + 1] && word[length + 1] != '=';
}

static bool starts_program(struct span name) {
    return text_starts_with(name.at, "python") || span_in(name, "bash sh torchrun srun sbatch env");
}

enum suspicion secret_words_expect(const struct command_state *state, const char *word) {
    const struct span name = secret_word_name(word);
    bool is_short_option = *name.at == '-' && name.length == 2;
    bool follows_option = state->previous.length && *state->previous.at == '-';
    if (text_starts_with(name.at, "--") ||
        (is_short_option && !(follows_option && state->next == SURE)) ||
        (state->previous.length && !follows_option && span_in(name, subcommands)))
        return HARMLESS;
    bool is_operand = state->operands && *name.at != '-' && !state->next_is_setting &&
                      !is_among(*word, "<>") && !is_server(name.at) && !is_keyword_argument(word) &&
                      !starts_program(name);
    return is_operand && state->operands > state->next ? state->operands : state->next;
}

size_t secret_words_joined_flag(const struct command_state *state, const char *word) {
    const struct span flag = {word, 2};
    if (word[0] != '-' || !word[1] || !word[2] || is_among(word[2], SECRET_BLANKS))
        return 0;
    if (state->flags && span_in(flag, state->flags))
        return flag.length;
    return word[1] == 'u' && word[strspn(word, SECRET_NAME_CHARACTERS)] == ':' ? flag.length : 0;
}

/* As in `echo X | docker login --password-stdin`. */
static bool is_piped_to_login(const char *word) {
    static const char *const readers[] = {"login", "-stdin", "sudo -S", "passwd", "/token"};
    size_t length = 0;
    while (length < PIPE_REACH && word[length] && !is_among(word[length], ";&\n"))
        length++;
    const char *pipe = memchr(word, '|', length);
    pipe = pipe ? pipe : memchr(word, '>', length);
    for (size_t i = 0; pipe && i < COUNT_OF(readers); i++)
        if (memmem(pipe, length - (size_t)(pipe - word), readers[i], strlen(readers[i])))
            return true;
    return false;
}

static void note_command(struct command_state *state, struct span name, bool stands_alone) {
    const char *slash = memrchr(name.at, '/', name.length);
    struct span program = name;
    if (slash)
        program = (struct span){slash + 1, name.length - (size_t)(slash + 1 - name.at)};
    for (size_t i = 0; i < COUNT_OF(password_flags); i++)
        if (span_in(program, password_flags[i].programs))
            state->flags = password_flags[i].flags;
    const struct span before = state->previous;
    bool is_call = name.at[name.length] == '(';
    if (starts_program(program)) {
        state->operands = HARMLESS;
        state->flags = NULL;
        state->has_user = state->has_tool = false;
    } else if (span_in(name, "echo printf") && is_piped_to_login(name.at)) {
        state->operands = SURE;
    } else if (!slash &&
               secret_name_ends_with(name, is_call ? "login auth authenticate" : logins)) {
        bool is_subcommand =
            state->has_tool ||
            (stands_alone && !(before.length && *before.at == '-') && !span_in(before, "ssh"));
        state->operands = is_call || is_subcommand ? SURE : SLIGHT;
        state->flags = LOGIN_FLAGS;
    }
    state->has_tool |= span_in(program, tools) || secret_name_ends_with(program, "cli");
}

static enum suspicion judge_option(struct command_state *state, struct span name,
                                   enum suspicion own) {
    if (state->flags && span_in(name, state->flags)) {
        if (!state->operands)
            state->flags = NULL; /* in `sshpass -p X ssh -p 22`, the second is a port */
        return SURE;
    }
    state->next_is_setting = span_in(name, login_settings);
    state->next_is_user =
        own == ACCOUNT && !(state->previous.length && starts_program(state->previous));
    if (own >= LIKELY && !state->operands &&
        secret_name_ends_with(name, "auth credentials keys tokens"))
        state->operands = SLIGHT; /* it may take several values */
    return state->has_user && span_in(name, "-p -P") ? LIKELY : own;
}

static enum suspicion judge_bare_name(const struct command_state *state, struct span name,
                                      enum suspicion own, bool stands_alone) {
    if (memchr(name.at, '/', name.length) || own == ACCOUNT)
        return HARMLESS;
    if (span_in(name, "Bearer"))
        return SURE;
    if (span_in(name, "Basic basic") ||
        (own > SLIGHT && span_in(state->previous, variable_options)))
        return SLIGHT;
    if (own <= SLIGHT || stands_alone || name.at[name.length] == '(')
        return own;
    /* In a sentence, "secret" and "key" are just words. */
    bool is_code = span_has((struct span){name.at, name.length - 1}, "_.-") ||
                   span_in(name, "password Password PASSWORD");
    return is_code && own == SURE ? LIKELY : SLIGHT;
}

void secret_words_pass(struct command_state *state, const char *word, enum suspicion own,
                       bool stands_alone) {
    const struct span name = secret_word_name(word);
    /* Neither `python -u train.py` nor `docker run -u 1000` names an account to log in to. */
    if (state->next_is_user && is_letter(*name.at) && name.length &&
        !memchr(name.at, '.', name.length) && !span_in(name, "root"))
        state->has_user = true;
    state->next_is_setting = state->next_is_user = false;
    if (!name.length) {
        state->next = HARMLESS;
    } else if (*name.at == '-') {
        state->next = judge_option(state, name, own);
    } else {
        note_command(state, name, stands_alone);
        state->next = judge_bare_name(state, name, own, stands_alone);
    }
    state->previous = name;
}
