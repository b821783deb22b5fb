#include "src/profile/formula.h"

#include <math.h>

#define MAX_STEPS 256
#define MAX_NESTING 32
#define SLOPE_STEP 1e-4 /* of a deviation */
#define LONG_STEP 2.0

/* A formula is a list of steps for a stack machine. */
struct operation {
    enum {
        NUMBER,
        METRIC,
        LESSER,
        GREATER,
        ADD = '+',
        SUBTRACT = '-',
        MULTIPLY = '*',
        DIVIDE = '/'
    } action;
    uint32_t metric;
    double number;
};

struct pt_formula {
    uint32_t count;
    uint64_t operands;
    bool has_limits; /* a min or a max */
    struct operation steps[MAX_STEPS];
};

struct parser {
    const char *text;
    const char *next;
    const struct pt_formula_operand *operands;
    uint32_t operand_count;
    uint32_t nesting;
    struct pt_formula *formula;
    struct pt_error *error;
};

static void fail(struct parser *parser, const char *problem)
{
    if (parser->error)
        return;

    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < parser->operand_count; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", parser->operands[i].name);
    parser->error = *parser->next
                        ? pt_error_create("formula '%.200s': %s at '%.40s'", parser->text, problem,
                                          parser->next)
                        : pt_error_create("formula '%.200s': %s at its end", parser->text, problem);
    pt_error_advise(
        parser->error,
        "use + - * / ( ), min(a,b), max(a,b), numbers such as 0.5, and these metrics: %s",
        names->str);
}

static void emit(struct parser *parser, struct operation step)
{
    if (parser->formula->count == MAX_STEPS)
        fail(parser, "more than " G_STRINGIFY(MAX_STEPS) " terms");
    else
        parser->formula->steps[parser->formula->count++] = step;
    parser->formula->has_limits |= step.action == LESSER || step.action == GREATER;
    parser->formula->operands |= (uint64_t)(step.action == METRIC) << step.metric;
}

/* Consumes and returns the next character if it is one of @wanted; else 0. */
static char take(struct parser *parser, const char *wanted)
{
    while (g_ascii_isspace(*parser->next))
        parser->next++;
    return *parser->next && strchr(wanted, *parser->next) ? *parser->next++ : 0;
}

static bool ends_name(char following, bool quoted)
{
    return quoted ? following == '"' : !g_ascii_isalnum(following) && following != '_';
}

/* Event names hold '-' and '/', so the longest name that fits decides where an operator begins. */
static void parse_metric(struct parser *parser)
{
    bool quoted = take(parser, "\"");
    uint32_t best = PT_NONE;
    size_t best_length = 0;

    for (uint32_t i = 0; i < parser->operand_count; i++) {
        const char *name = parser->operands[i].name;
        size_t length = strlen(name);

        if (length > best_length && g_ascii_strncasecmp(parser->next, name, length) == 0 &&
            ends_name(parser->next[length], quoted)) {
            best = i;
            best_length = length;
        }
    }
    if (best == PT_NONE) {
        fail(parser, "expected a number or a known metric");
        return;
    }
    parser->next += best_length + quoted;

    const struct pt_formula *inner = parser->operands[best].formula;
    if (!inner)
        emit(parser, (struct operation){METRIC, .metric = best});
    for (uint32_t i = 0; inner && i < inner->count; i++)
        emit(parser, inner->steps[i]);
}

static void parse_sum(struct parser *parser);

static void parse_limit(struct parser *parser)
{
    struct operation limit = {.action = g_str_has_prefix(parser->next, "min(") ? LESSER : GREATER};

    parser->next += strlen("min(");
    parse_sum(parser);
    if (!take(parser, ","))
        fail(parser, "expected ','");
    if (!parser->error)
        parse_sum(parser);
    if (!take(parser, ")"))
        fail(parser, "expected ')'");
    emit(parser, limit);
}

static void parse_factor(struct parser *parser)
{
    if (++parser->nesting > MAX_NESTING) {
        fail(parser, "nested more than " G_STRINGIFY(MAX_NESTING) " deep");
    } else if (take(parser, "(")) {
        parse_sum(parser);
        if (!take(parser, ")"))
            fail(parser, "expected ')'");
    } else if (take(parser, "-")) {
        emit(parser, (struct operation){NUMBER, .number = -1});
        parse_factor(parser);
        emit(parser, (struct operation){.action = MULTIPLY});
    } else if (g_str_has_prefix(parser->next, "min(") || g_str_has_prefix(parser->next, "max(")) {
        parse_limit(parser);
    } else if (g_ascii_isdigit(parser->next[*parser->next == '.'])) {
        double number = g_ascii_strtod(parser->next, (char **)&parser->next);

        emit(parser, (struct operation){NUMBER, .number = number});
    } else {
        parse_metric(parser);
    }
    parser->nesting--;
}

static void parse_chain(struct parser *parser, const char *operators,
                        void (*parse_operand)(struct parser *))
{
    parse_operand(parser);
    for (char action; !parser->error && (action = take(parser, operators));) {
        parse_operand(parser);
        emit(parser, (struct operation){.action = action});
    }
}

static void parse_product(struct parser *parser)
{
    parse_chain(parser, "*/", parse_factor);
}

static void parse_sum(struct parser *parser)
{
    parse_chain(parser, "+-", parse_product);
}

struct pt_error *pt_formula_compile(const char *text, const struct pt_formula_operand *operands,
                                    uint32_t operand_count, struct pt_formula **formula)
{
    struct parser parser = {text, text, operands, operand_count,
                            .formula = g_new0(struct pt_formula, 1)};

    parse_sum(&parser);
    if (*parser.next)
        fail(&parser, "expected an operator");
    if (parser.error)
        g_free(parser.formula);
    else
        *formula = parser.formula;
    return parser.error;
}

uint64_t pt_formula_operands(const struct pt_formula *formula)
{
    G_STATIC_ASSERT(PT_MAX_METRICS <= 64);
    return formula->operands;
}

bool pt_formula_is_ratio(const struct pt_formula *formula)
{
    bool varies[MAX_STEPS];
    uint32_t depth = 0;

    for (const struct operation *step = formula->steps; step < formula->steps + formula->count;
         step++) {
        if (step->action == NUMBER || step->action == METRIC) {
            varies[depth++] = step->action == METRIC;
        } else if (depth >= 2) {
            depth--;
            if (step->action == DIVIDE && varies[depth])
                return true;
            varies[depth - 1] |= varies[depth];
        }
    }
    return false;
}

char *pt_formula_postfix(const struct pt_formula *formula)
{
    GString *text = g_string_new(NULL);
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    for (const struct operation *step = formula->steps; step < formula->steps + formula->count;
         step++) {
        if (text->len)
            g_string_append_c(text, ' ');
        if (step->action == NUMBER)
            g_string_append(text, g_ascii_dtostr(number, sizeof(number), step->number));
        else if (step->action == METRIC)
            g_string_append_printf(text, "m%u", step->metric);
        else if (step->action == LESSER || step->action == GREATER)
            g_string_append(text, step->action == LESSER ? "min" : "max");
        else
            g_string_append_c(text, step->action);
    }
    return g_string_free(text, false);
}

struct operand_value {
    double value;
    double samples; /* behind the value; infinite for a constant */
};

static struct operand_value combine(int action, struct operand_value left,
                                    struct operand_value right)
{
    double fewer = fmin(left.samples, right.samples);
    double pooled = isinf(left.samples + right.samples) ? fewer : left.samples + right.samples;

    switch (action) {
    case ADD:
        return (struct operand_value){left.value + right.value, pooled};
    case SUBTRACT:
        return (struct operand_value){left.value - right.value, pooled};
    case MULTIPLY:
        return (struct operand_value){left.value * right.value, fewer};
    case LESSER:
    case GREATER:
        if (isnan(left.value) || isnan(right.value))
            return (struct operand_value){NAN, 0};
        return (left.value < right.value) == (action == LESSER) ? left : right;
    default:
        if (right.samples < PT_FORMULA_MIN_SAMPLES || right.value == 0)
            return (struct operand_value){NAN, 0};
        return (struct operand_value){left.value / right.value, fewer};
    }
}

/* With @shift added to the metric @shifted. */
static double evaluate(const struct pt_formula *formula, const struct pt_cell *cells,
                       uint32_t shifted, double shift)
{
    struct operand_value stack[MAX_STEPS];
    uint32_t depth = 0;

    for (const struct operation *step = formula->steps; step < formula->steps + formula->count;
         step++) {
        if (step->action == NUMBER) {
            stack[depth++] = (struct operand_value){step->number, INFINITY};
        } else if (step->action == METRIC) {
            stack[depth++] = (struct operand_value){(double)cells[step->metric].sum +
                                                        (step->metric == shifted ? shift : 0),
                                                    (double)cells[step->metric].samples};
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = combine(step->action, stack[depth - 1], stack[depth]);
        }
    }
    return depth && isfinite(stack[0].value) ? stack[0].value : NAN;
}

double pt_formula_evaluate(const struct pt_formula *formula, const struct pt_cell *cells)
{
    return evaluate(formula, cells, 0, 0);
}

double pt_formula_deviation(const struct pt_formula *formula, const struct pt_cell *cells,
                            const double *deviations)
{
    double value = pt_formula_evaluate(formula, cells), variance = 0;

    for (uint64_t rest = pt_formula_operands(formula); rest; rest &= rest - 1) {
        uint32_t metric = __builtin_ctzll(rest);
        double step = formula->has_limits ? LONG_STEP : SLOPE_STEP;
        double change = fabs(evaluate(formula, cells, metric, step * deviations[metric]) - value);

        /* At a limit the slope is 0, however uncertain the figure that was cut off there. */
        if (formula->has_limits)
            change = fmax(
                change, fabs(evaluate(formula, cells, metric, -step * deviations[metric]) - value));
        variance += pow(change / step, 2);
    }
    return sqrt(variance);
}
