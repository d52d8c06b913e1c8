#pragma once

int count_gpus();
