// Reads runs from stdin, one a line as key=value words, and prints llama.cpp's own memory breakdown for each as a line
// of JSON, in bytes. With fill=1 the model is really loaded and decodes until its context is full; the line then also
// has the most device memory that the mock runtime was asked for. With short=1 as well, the cards are too small for
// the buffers that llama.cpp asks for first. Set PROBE_LOG to see llama.cpp's whole log.
#include <dlfcn.h>

#include <iostream>
#include <list>
#include <sstream>

#include "llama.h"
#include "llama-context.h"
#include "llama-ext.h"
#include "llama-kv-cache-dsv4.h"
#include "llama-memory-hybrid-iswa.h"
#include "llama-memory-hybrid.h"
#include "llama-memory-recurrent.h"

using buffer_sizes = std::map<ggml_backend_buffer_type_t, size_t>;

struct run_settings {
    std::map<std::string, std::string> words;

    explicit run_settings(const std::string & line) {
        std::istringstream stream(line);
        for (std::string word; stream >> word;) {
            const size_t equals = word.find('=');
            words[word.substr(0, equals)] = word.substr(equals + 1);
        }
    }
    const std::string & text(const char * key) const { return words.at(key); }
    int number(const char * key) const { return std::stoi(text(key)); }
};

static void log_errors(ggml_log_level level, const char * text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR || getenv("PROBE_LOG")) std::cerr << text;
}

static ggml_type type_named(const std::string & name) {
    for (int id = 0; id < GGML_TYPE_COUNT; id++) {
        const char * known = ggml_type_name((ggml_type) id);
        if (known && name == known) return (ggml_type) id;
    }
    throw std::runtime_error("there is no cache type " + name);
}

static llama_model * load_model(const run_settings & run) {
    // The model keeps pointers into these.
    static std::vector<ggml_backend_dev_t> devices;
    static std::vector<float> equal_split(llama_max_devices(), 1.0f);
    static std::list<std::string> patterns;
    static std::vector<llama_model_tensor_buft_override> overrides;

    devices.clear();
    for (size_t i = 0; i < ggml_backend_dev_count() && (int) devices.size() < run.number("gpus"); i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_GPU) devices.push_back(device);
    }
    devices.push_back(nullptr);

    // These are the patterns of --n-cpu-moe (common/common.h).
    overrides.clear();
    for (int block = 0; block < run.number("n_cpu_moe"); block++) {
        patterns.push_back("blk\\." + std::to_string(block) + "\\.ffn_(up|down|gate|gate_up)_(ch|)exps");
        overrides.push_back({patterns.back().c_str(), ggml_backend_cpu_buffer_type()});
    }
    overrides.push_back({nullptr, nullptr});

    llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = run.number("gpu_layers");
    params.devices = devices.data();
    params.tensor_split = equal_split.data();
    params.tensor_buft_overrides = overrides.data();
    if (!run.number("fill")) {
        params.no_alloc = true;
        params.load_mode = LLAMA_LOAD_MODE_NONE;
    }
    return llama_model_load_from_file(run.text("path").c_str(), params);
}

static llama_context * create_context(llama_model * model, const run_settings & run) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = run.number("ctx");
    params.n_ubatch = run.number("ubatch");
    params.n_batch = std::max(params.n_batch, params.n_ubatch);
    params.n_seq_max = run.number("slots");
    params.kv_unified = run.number("kv_unified");
    params.swa_full = run.number("swa_full");
    // llama-server keeps one output for each slot.
    params.n_outputs_max = run.number("slots");
    params.n_outputs_max_per_seq = 1;
    params.type_k = type_named(run.text("type_k"));
    params.type_v = type_named(run.text("type_v"));
    params.n_threads = params.n_threads_batch = 1;
    if (run.text("flash_attn") == "on") params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    if (run.text("flash_attn") == "off") params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    return llama_init_from_model(model, params);
}

// The part of the context's memory that does not grow with the context.
static buffer_sizes recurrent_state(llama_memory_t memory) {
    if (auto * it = dynamic_cast<llama_memory_recurrent *>(memory)) return it->memory_breakdown();
    if (auto * it = dynamic_cast<llama_memory_hybrid *>(memory)) return it->get_mem_recr()->memory_breakdown();
    if (auto * it = dynamic_cast<llama_memory_hybrid_iswa *>(memory)) return it->get_mem_recr()->memory_breakdown();
    buffer_sizes sum;
    if (auto * it = dynamic_cast<llama_kv_cache_dsv4 *>(memory)) {
        for (auto * state : {it->get_csa_state(), it->get_hca_state(), it->get_lid_state()}) {
            for (auto & [buffer_type, size] : state->memory_breakdown()) sum[buffer_type] += size;
        }
    }
    return sum;
}

// {"buffer type": [weights, KV cache, recurrent state, compute], ...}
static std::string breakdown(llama_context * context) {
    buffer_sizes state = recurrent_state(llama_get_memory(context));
    std::ostringstream json;
    const char * separator = "{";
    for (auto & [buffer_type, sizes] : llama_get_memory_breakdown(context)) {
        json << separator << '"' << ggml_backend_buft_name(buffer_type) << "\":[" << sizes.model << ","
             << sizes.context - state[buffer_type] << "," << state[buffer_type] << "," << sizes.compute << "]";
        separator = ",";
    }
    return json.str() + "}";
}

static void decode(llama_context * context, int position, int count) {
    const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    llama_batch batch = llama_batch_init(count, 0, 1);
    batch.n_tokens = count;
    for (int i = 0; i < count; i++) {
        batch.token[i] = (position + i) % vocabulary;
        batch.pos[i] = position + i;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = 0;
        batch.logits[i] = i == count - 1;
    }
    if (llama_decode(context, batch) != 0) throw std::runtime_error("llama_decode failed");
    llama_synchronize(context);
    llama_batch_free(batch);
}

// Processes a prompt that leaves room for 16 tokens, then generates those.
static void fill_context(llama_context * context) {
    const int end = llama_n_ctx_seq(context), prompt = end - 16;
    for (int position = 0; position < prompt; position += llama_n_batch(context)) {
        decode(context, position, std::min<int>(llama_n_batch(context), prompt - position));
    }
    for (int position = prompt; position < end; position++) decode(context, position, 1);
}

int main() {
    llama_log_set(log_errors, nullptr);
    llama_backend_init();
    auto mock_peak = (long long (*)()) dlsym(RTLD_DEFAULT, "mock_peak");
    if (!mock_peak) throw std::runtime_error("libmock.so is not preloaded");

    llama_model * model = nullptr;
    std::string loaded;
    for (std::string line; std::getline(std::cin, line);) {
        const run_settings run(line);
        const std::string placement = run.text("path") + " " + run.text("gpu_layers") + " " + run.text("n_cpu_moe");
        if (placement != loaded) {
            llama_model_free(model);
            model = load_model(run);
            loaded = placement;
        }
        llama_context * context = model ? create_context(model, run) : nullptr;
        if (context && run.number("short")) {
            ((void (*)()) dlsym(RTLD_DEFAULT, "mock_run_short"))();
            llama_free(context);
            context = create_context(model, run);
        }
        if (!context) return 1;

        std::cout << "{\"buffers\":" << breakdown(context);
        if (run.number("fill")) {
            fill_context(context);
            std::cout << ",\"peak\":" << mock_peak();
        }
        std::cout << "}" << std::endl;
        llama_free(context);
    }
    // Freeing a large model takes longer than measuring it.
    std::_Exit(0);
}
