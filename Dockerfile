FROM python:3.11-slim AS build
RUN python -m venv /opt/sidewise
WORKDIR /source
# The dependencies first, so that a change to the code reuses this layer.
COPY requirements.txt requirements-dev.txt ./
RUN /opt/sidewise/bin/pip install --no-cache-dir --requirement requirements.txt --constraint requirements-dev.txt boto3 django-storages
COPY . .
RUN /opt/sidewise/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
# For Chinese, Japanese and Korean names in figures.
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-wqy-microhei && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home sidewise && install --directory --owner sidewise --mode 700 /data
COPY --from=build /opt/sidewise /opt/sidewise
ENV PATH=/opt/sidewise/bin:$PATH PYTHONUNBUFFERED=1 SIDEWISE_HOME=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["sidewise", "serve", "--host", "0.0.0.0"]
