/* An NVIDIA driver that is installed, but far too old. */
int cuDriverGetVersion(int *version)
{
    *version = 11040;
    return 0;
}
