"""ML libraries whose changes no rule knows, by the names that they are imported under."""

UNCOVERED = frozenset(
    """
    pytorch_lightning lightning lightning_fabric ignite catalyst fastai skorch composer torchtune torchmetrics
    tensorflow tensorflow_addons tensorflow_datasets tensorflow_hub tensorflow_probability tf_keras keras tflearn
    jax flax optax haiku equinox numpyro mxnet paddle mindspore chainer theano caffe caffe2 mlx tinygrad
    sklearn xgboost lightgbm catboost optuna pyro gpytorch botorch
    timm diffusers kornia albumentations detectron2 mmcv mmengine mmdet mmseg ultralytics monai open_clip
    segmentation_models_pytorch pytorch3d torchaudio speechbrain espnet espnet2 nemo
    torchtext torchdata sentence_transformers spacy gensim fairseq allennlp flair pytorch_pretrained_bert
    pytorch_transformers simpletransformers huggingface_hub tokenizers evaluate optimum
    torch_geometric dgl gym gymnasium stable_baselines stable_baselines3 torchrl tianshou pettingzoo ray
    deepspeed apex horovod fairscale colossalai megatron bitsandbytes xformers flash_attn vllm verl torch_xla
    librosa audiomentations torch_audiomentations torchlibrosa pyannote asteroid whisper audiocraft encodec
    cv2 skimage imgaug torchio pretrainedmodels efficientnet_pytorch mmpose mmaction mmpretrain open3d
    dm_control mujoco mujoco_py pybullet d4rl ale_py sb3_contrib d3rlpy brax
    """.split()  # noqa: SIM905
)
