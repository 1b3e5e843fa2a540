/* A fake NVIDIA driver that reports CUDA 11.4, which is too old for blasbench. */
int cuDriverGetVersion(int *version)
{
    *version = 11040;
    return 0;
}
