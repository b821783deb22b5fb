int lazy(int number)
{
    return number + 1;
}

int taken(int number)
{
    return number + 2;
}
