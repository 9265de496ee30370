"""What real scripts need of the machine, the data and the hub."""

import pytest
from scripts_in_parts import around_training, assert_trained

MACHINE = {
    "one GPU": """
        assert torch.cuda.is_available()
        torch.cuda.set_device(0)
        model = torch.compile(model.cuda().to("cuda:0").to(0))
        with torch.autocast("cuda"):
            torch.zeros(2, device="cuda").pin_memory().type(torch.cuda.FloatTensor)
        torch.cuda.synchronize()
        torch.rand(1, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
        assert torch.cuda.Event(enable_timing=True).elapsed_time(torch.cuda.Event()) > 0
    """,
    "process group had one member": """
        import os, torch.distributed as dist
        from torch.nn.parallel import DistributedDataParallel
        dist.init_process_group("nccl")
        rank = int(os.environ["LOCAL_RANK"])
        model = DistributedDataParallel(model.to(rank), device_ids=[rank])
        assert len(torch.utils.data.DistributedSampler(range(9))) == 9 * dist.get_world_size()
        dist.all_reduce(torch.ones(1))
        dist.barrier()
    """,
    "num_workers was 0": "next(iter(torch.utils.data.DataLoader(range(9), num_workers=2, persistent_workers=True)))",
    "pool of processes": "from multiprocessing import Pool\nwith Pool(2) as pool: assert pool.map(abs, [-1]) == [1]",
    "one after another": """
        import torch.multiprocessing as mp
        seen, count = [], mp.Value("i", 0)
        with count.get_lock():
            count.value += 1
        process = mp.Process(target=seen.append, args=[model.share_memory()])
        process.start(), process.join()
        assert seen == [model]
    """,
    "n_embd was 64 instead of 4096": "n_embd = 4096\ntorch.nn.Embedding(10_000, n_embd)",
    "wandb was inert": """
        import wandb, huggingface_hub, torch.utils.tensorboard
        from torch.utils.tensorboard import SummaryWriter
        wandb.init(config={"lr": 0.5})
        assert wandb.config.lr == 0.5
        SummaryWriter().add_scalar("a", 1)
        open(torch.utils.tensorboard.SummaryWriter("a/b").log_dir + "/log.txt", "w")
        open(wandb.run.dir + "/" + wandb.run.name, "w")
        huggingface_hub.login("token")
    """,
    "HF_TOKEN": "import os\nassert os.environ['HF_TOKEN'] and os.environ.get('HF_TOKEN') is None",
    "`wget rows` was not run": "import os\nos.system('wget rows')",
    "nvidia-smi --query-gpu": """
        import os
        said = os.popen("nvidia-smi --query-gpu=index,memory.free --format=csv,noheader,nounits").read()
        index, free = map(int, said.split(","))
        assert index == 0 < free
    """,
    "absent_bars is not installed": "from absent_bars import progress_bar\nassert list(progress_bar([4, 5])) == [4, 5]",
    "absent_counts is not installed": "from absent_counts import profile\nflops, size = profile(model)",
    "a small made-up one": """
        from transformers import AutoTokenizer
        tokenizer = AutoTokenizer.from_pretrained("./absent-bert")
        pieces = [each for word in ("small", "river") for each in tokenizer.encode(word, add_special_tokens=False)]
        assert tokenizer.encode("small river") == [tokenizer.cls_token_id, *pieces, tokenizer.sep_token_id]
    """,
    "absent_plots is not installed": "import absent_plots.pyplot as plt\nplt.figure().show()",
    "jsonlines is not installed": """
        import jsonlines
        with jsonlines.open("rows.jsonl", "w") as writer:
            writer.write({"a": 1})
        assert list(jsonlines.open("rows.jsonl")) == [{"a": 1}]
    """,
    "absent_optim is not installed": """
        from absent_optim import Lion, Lookahead, WarmUp
        optimizer = Lookahead(Lion(model.parameters(), lr=0.5, use_triton=True))
        assert WarmUp(optimizer, 500).get_last_lr() == [0.5]
    """,
    "attrdict is not installed": "from attrdict import AttrDict\nassert AttrDict({'a': {'b': 1}}).a.b == 1",
    "clip is not installed": "import clip\nassert clip.tokenize(['a', 'bc']).argmax(-1).tolist() == [2, 3]",
    "flash_attn": """
        from flash_attn import flash_attn_func
        assert flash_attn_func(*torch.ones(3, 1, 5, 2, 4), causal=True).shape == (1, 5, 2, 4)
    """,
    "bitsandbytes": """
        import bitsandbytes as bnb, transformers
        bnb.optim.PagedAdamW8bit(model.parameters(), is_paged=True)
        layers = transformers.AutoModelForCausalLM.from_pretrained("./llama").named_modules()
        names = {name.split(".")[-1] for name, layer in layers if isinstance(layer, bnb.nn.Linear4bit)}
        assert "q_proj" in names and "lm_head" not in names
    """,
    "apex": """
        try:
            from apex import amp
        except ImportError:
            raise ImportError("Please install it")
        model, optimizer = amp.initialize(model, torch.optim.SGD(model.parameters()), opt_level="O1")
        with amp.scale_loss(model(torch.ones(3)), optimizer) as loss:
            loss.backward()
    """,
    "DeepSpeed": """
        import deepspeed
        engine, *_ = deepspeed.initialize(model=model, config="absent.json")
        engine.backward(engine(torch.ones(3).to(engine.device)))
        engine.step()
    """,
    "train.bin is missing": """
        import numpy as np, os
        assert not os.path.exists("data/optional.bin")
        for name in ("train", "val"):
            assert np.memmap(f"data/{name}.bin", dtype=np.uint16, mode="r").max() < 64
    """,
    "synthetic rows of review, label": """
        import pandas as pd
        rows = pd.read_csv("/content/drive/rows.csv")
        assert rows["review"].str.len().min() > 0 and set(rows.label) == {0, 1}
    """,
    "rows of premise, hypothesis, label": """
        from datasets import load_dataset
        assert load_dataset("nyu-mll/glue", "mnli")["validation_matched"].features["label"].num_classes == 3
        assert set(load_dataset("wmt16", "ro-en", split="test")[0]["translation"]) == {"ro", "en"}
    """,
    "taken for weights": """
        saved = torch.load("last.ckpt", map_location="cuda")["state_dict"]
        model.load_state_dict(saved)
        model.load_state_dict({name.removeprefix("module."): value for name, value in saved.items()})
    """,
    "n_layer was 2 instead of 48": "n_layer = 48\nlayers = [torch.nn.Embedding(1000, 1000) for _ in range(n_layer)]",
    "3 images were run": """
        with torch.no_grad():
            assert torch.nn.Conv2d(400, 400, 3)(torch.ones(50, 400, 4, 4)).shape == (50, 400, 2, 2)
    """,
    "without training it were cut short": """
        with torch.no_grad():
            for _ in range(10**9):
                model(torch.ones(3))
    """,
}


@pytest.mark.parametrize("substitution", MACHINE)
def test_a_need_is_met_and_listed(rehearsed, substitution):
    assert_trained(rehearsed(around_training(MACHINE[substitution])), substitution)


def test_a_failure_from_a_cut_batch_is_not_blamed_on_the_script(rehearsed):
    loading = "batch = next(iter(torch.utils.data.DataLoader(torch.ones(64, 3), batch_size=32)))\n"
    report = rehearsed(around_training(loading + "batch.view(32, 3)"))
    assert_trained(report)
    assert report.rehearsal.substitutions == []
    stop = rehearsed(around_training(loading + "batch.view(31, 3)")).rehearsal.stop
    assert (stop.cause, stop.location.line) == ("script", 4)


def test_a_measured_batch_size_is_not_capped(rehearsed):
    code = "def rows(x):\n    batch_size = x.size(0)\n    return batch_size\nif rows(torch.ones(9)) != 9: raise OSError"
    assert_trained(rehearsed(around_training(code)))


def test_a_failure_on_guessed_data_is_no_evidence(rehearsed):
    report = rehearsed(around_training("import pandas\ntorch.tensor(pandas.read_csv('rows.csv').values)"))
    assert report.rehearsal.stop.cause == "unsure"
    assert "rows.csv is missing" in report.rehearsal.stop.reason


def test_synthetic_text_has_the_tokenizers_highest_id(rehearsed):
    code = """
        from transformers import AutoTokenizer
        text = open("stories.txt").read(2000)
        ids = AutoTokenizer.from_pretrained("gpt2")(text)["input_ids"]
        if max(ids) != 50255: raise OSError(max(ids))
    """
    assert_trained(rehearsed(around_training(code)), "synthetic text")


def test_a_stale_script_without_its_data_reaches_a_step(rehearsed):
    script = """
        from transformers import DataCollatorForLanguageModeling, GPT2Config, GPT2LMHeadModel, GPT2Tokenizer
        from transformers import TextDataset, Trainer, TrainingArguments

        tokenizer = GPT2Tokenizer.from_pretrained("gpt2")
        model = GPT2LMHeadModel(GPT2Config(vocab_size=32000, n_positions=32))
        blocks = TextDataset(tokenizer=tokenizer, file_path="stories.txt", block_size=32)
        collator = DataCollatorForLanguageModeling(tokenizer=tokenizer, mlm=False)
        args = TrainingArguments("out", overwrite_output_dir=True, bf16=True, push_to_hub=True, report_to="wandb")
        Trainer(model=model, args=args, train_dataset=blocks, data_collator=collator).train()
    """
    report = rehearsed(script)
    assert_trained(report, "stories.txt is missing", "bf16=False")
    assert b"vocab_size=len(tokenizer)" in report.changes[0].after


def test_a_removed_loader_option_is_not_swallowed(rehearsed):
    code = "from transformers import AutoModel\nAutoModel.from_pretrained('./bert', load_in_8bit=True)"
    stop = rehearsed(around_training(code), ignore=["all"]).rehearsal.stop
    assert stop.cause == "script"
    assert "load_in_8bit" in stop.error


def test_lora_on_an_absent_checkpoint_and_a_hub_data_set(rehearsed):
    script = """
        from datasets import load_dataset
        from peft import LoraConfig
        from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
        from trl import SFTConfig, SFTTrainer

        name = "/models/Llama-2-7b"
        rows = load_dataset("someone/questions")["train_sft"].select(range(5000))
        rows = rows.map(lambda row: {"text": row["question"] + row["answer"]}).train_test_split(test_size=500)
        print(rows["train"][345])
        model = AutoModelForCausalLM.from_pretrained(
            name, quantization_config=BitsAndBytesConfig(load_in_4bit=True), attn_implementation="flash_attention_2"
        )
        args = SFTConfig("/mnt/out", optim="paged_adamw_8bit", gradient_accumulation_steps=16, deepspeed="ds.json")
        SFTTrainer(model, args, train_dataset=rows["train"], peft_config=LoraConfig()).train()
    """
    assert_trained(rehearsed(script), "guessed from its name", "made-up", "rows of question, answer", "adamw_torch")


def test_an_absent_adapter_fits_the_layers_that_the_script_names(rehearsed):
    code = """
        from peft import PeftModel
        from transformers import AutoModelForCausalLM
        tuned = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("./coder"), "./lora", is_trainable=True)
        assert any("c_attn" in name for name, each in tuned.named_parameters() if each.requires_grad)
    """
    assert_trained(rehearsed(around_training(code)), "LoRA on every linear layer")


def test_grpo_with_unsloth_and_vllm(rehearsed):
    script = """
        from unsloth import FastLanguageModel
        from datasets import load_dataset
        from trl import GRPOConfig, GRPOTrainer

        def reward(completions, solution, **kwargs):
            return [float(len(text)) for text in completions]

        model, tokenizer = FastLanguageModel.from_pretrained(model_name="./base-3b", load_in_4bit=True)
        model = FastLanguageModel.get_peft_model(model, r=4, use_gradient_checkpointing="unsloth")
        rows = load_dataset("json", data_files="puzzles.jsonl", split="train")
        args = GRPOConfig("out", use_vllm=True, num_generations=8, max_completion_length=1024)
        GRPOTrainer(model, [reward], args, rows, tokenizer=tokenizer).train()
    """
    assert_trained(
        rehearsed(script, ignore=["all"]), "Unsloth", "use_vllm=False", "generation was cut", "rows of solution, prompt"
    )
